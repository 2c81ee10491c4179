/* Every ack and every parking is decided here. */
#include <stdlib.h>

#include "batch/state.h"

void window_on_parked(struct window *window, struct parking *parking, bool confirmed, int64_t now)
{
    struct entry *entry = CONTAINER_OF(parking, struct entry, parking);
    window->parking--;
    if (!confirmed) {
        list_append(&window->to_park, &entry->in_pending);
        if (window->park_at <= now)
            window->park_at = now + backoff_next(&window->park_backoff);
        return;
    }
    backoff_reset(&window->park_backoff);
    passing_on_parked(window, now);
    window->blocked = false;
    /* One that wrote nothing cannot be overwritten by a replay, so it need not wait its turn. And
     * acked at once, it is not parked a second time if its batch is requeued. */
    if (entry->plan->count <= 1 || entry->untried)
        list_append(&window->to_ack, &entry->in_pending);
    else
        batches_mark_done(window, entry);
}

/* A parking that is stuck must not keep the window from giving its messages back. */
static bool may_park(const struct window *window, int64_t now)
{
    return now >= window->park_at &&
           !(window->stuck && window->guarded == 0 && timeout_gives_up(window, now));
}

static bool next_single(struct window *window, int64_t now, struct action *action)
{
    struct list *link = list_take(&window->to_ack);
    if (link != NULL) {
        struct entry *entry = CONTAINER_OF(link, struct entry, in_pending);
        list_remove(&entry->in_batch);
        entry->batch->passed |= entry->done;
        calls_on_ack(window);
        lag_on_ack(window, entry, now);
        *action =
            (struct action){ACTION_ACK_ONE, .tag = batches_free_entry(window, entry), .count = 1};
        return true;
    }
    link = may_park(window, now) ? list_take(&window->to_park) : NULL;
    if (link == NULL)
        return false;
    window->parking++;
    passing_on_parking(window, now);
    *action = (struct action){ACTION_PARK,
                              .parking = &CONTAINER_OF(link, struct entry, in_pending)->parking};
    return true;
}

/* Only the oldest batch is acked whole, so one ack covers an unbroken prefix of the deliveries. */
static bool next_ack(struct window *window, int64_t now, struct action *action)
{
    struct batch *batch = batches_oldest(window);
    if (batch == NULL || batch->unsettled > 0 || (!batch->closed && batch->messages == 0))
        return false;
    batch->closed = true;
    if (list_is_empty(&batch->entries))
        return false;
    if (batch->marker != NULL) {
        /* Otherwise a crash could replay an older change under whoever has waited. */
        if (!calls_has_proven_acks(window, &batch->marker_call))
            return false;
        *action = (struct action){ACTION_ANSWER, .marker = batch->marker->message};
        batch->marker = NULL;
        return true;
    }
    if (batch->sorted) {
        LIST_EACH (link, &batch->entries)
            list_append(&window->to_ack, &CONTAINER_OF(link, struct entry, in_batch)->in_pending);
        return next_single(window, now, action);
    }
    const size_t before = window->size;
    LIST_EACH (link, &batch->entries)
        lag_on_ack(window, CONTAINER_OF(link, struct entry, in_batch), now);
    calls_on_ack(window);
    *action = (struct action){ACTION_ACK, .tag = batches_free_entries(window, batch)};
    action->count = before - window->size;
    return true;
}

static bool next_report(struct window *window, int64_t now, struct action *action)
{
    LIST_EACH (link, &window->batches) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (!batch->passed && !(batch->closed && list_is_empty(&batch->entries)))
            continue;
        *action = (struct action){ACTION_REPORT, .batch = batch->report};
        batch->report = (struct batch_report){.opened_at = batch->report.opened_at};
        batch->passed = false;
        if (!batch->closed || !list_is_empty(&batch->entries))
            return true;
        if (window->requeue_from == batch)
            batches_cancel_requeue(window);
        if (batch == batches_oldest(window))
            backoff_reset(&window->requeue_backoff);
        timeout_on_batch(window, batch, now);
        window->calls.follows_barrier |= batch->is_barrier && window->calls.has_unproven_acks;
        window->blocked = false;
        list_remove(link);
        free(batch);
        return true;
    }
    return false;
}

bool acks_next(struct window *window, int64_t now, struct action *action)
{
    passing_find_acks(window, now);
    return next_single(window, now, action) || next_ack(window, now, action) ||
           next_report(window, now, action);
}
