/* Every ack is decided here.
 *
 * Batches are acked whole, oldest first. But while a message is stuck, later ones may overtake it.
 * Otherwise one failing index would stop all the others, and a backlog that has raised the broker's
 * alarm, which blocks parking, would never drain. */
#include "batch/state.h"

#define WARM_AHEAD 4

/* A crash replays whatever is unacked, so no entry overtakes one that shares a document with it.
 * Say that message 1 writes a and is stuck, while 2 (a and b), 3 (b) and 4 (c) are stored. Only 4
 * is acked: 2 has to wait for 1, and a replay of 2 would overwrite what 3 wrote. Within a run, a
 * replayed query could delete any document. */
static bool may_overtake(const struct window *window, const struct document_set *left_behind,
                         const struct entry *entry)
{
    /* A marker that overtakes gets no answer, and a postponed write is seldom long in its way. */
    if (entry->plan->wants_answer && !window_has_stuck(window))
        return false;
    if (entry->batch->is_barrier && entry != entry->batch->barrier)
        return false;
    for (size_t i = 0; entry->settled && i < entry->plan->count; i++)
        if (document_set_precedes(left_behind, &entry->writes[i], false))
            return false;
    return entry->settled;
}

static void find_overtakers(struct window *window)
{
    struct document_set left_behind = {0};
    size_t settled = window->unacked.settled;
    LIST_EACH (link, &window->unacked.entries) {
        struct entry *entry = CONTAINER_OF(link, struct entry, in_window);
        if (settled == 0 || requeue_includes(window, entry->batch))
            break;
        settled -= entry->settled;
        if (may_overtake(window, &left_behind, entry))
            batches_add_pending(&window->unacked.to_ack, entry);
        else
            document_set_add(&left_behind, entry);
    }
    document_set_free(&left_behind);
    window->acks.searched = window->revision;
}

/* Frees the entry, and returns its tag. */
static uint64_t release(struct window *window, struct entry *entry, int64_t now)
{
    window->acks.may_report = true;
    lag_on_ack(window, entry, now);
    return batches_free_entry(window, entry);
}

static bool next_single(struct window *window, int64_t now, struct action *action)
{
    if (list_is_empty(&window->unacked.to_ack))
        return false;
    struct entry *entry =
        CONTAINER_OF(list_take(&window->unacked.to_ack), struct entry, in_pending);
    entry->batch->partly_acked |= entry->settled;
    if (entry->settled || entry->parking.message != NULL) /* A skipped one was in nobody's way. */
        window_touch(window);
    calls_on_ack(window, entry->plan->count > 0);
    *action =
        (struct action){.kind = ACTION_ACK_ONE, .tag = release(window, entry, now), .count = 1};
    return true;
}

/* A marker is answered only once the broker has applied the acks before it. Otherwise a crash could
 * replay an older change after `wait` has returned. If older messages may be missing, the marker
 * goes back to the queue unanswered. */
static bool next_answer(struct window *window, struct batch *batch, struct action *action)
{
    if (window->redeliveries.cut_short || !calls_prove_for_marker(window, batch))
        return false;
    *action = (struct action){.kind = ACTION_ANSWER, .marker = batch->marker->message};
    batch->marker = NULL;
    return true;
}

/* The same, but it warms a later entry. Only for the oldest, while its whole batch is released. */
static uint64_t release_oldest(struct window *window, struct entry *entry, int64_t now)
{
    const struct entry *later = entry;
    for (size_t i = 0; i < SMALLER(entry->batch->entries - 1, WARM_AHEAD); i++)
        later = CONTAINER_OF(later->in_window.next, struct entry, in_window);
    memory_warm(later->message, sizeof(*later->message));
    memory_warm(later->plan, sizeof(*later->plan));
    return release(window, entry, now);
}

/* Only the oldest batch is acked whole, so one ack covers an unbroken prefix of the deliveries. */
static bool next_batch(struct window *window, int64_t now, struct action *action)
{
    struct batch *batch = batches_oldest(window);
    if (batch == NULL || batch->unsettled > 0 || (!batch->closed && batch->messages == 0))
        return false;
    batch->closed = true;
    if (batch->entries == 0)
        return false;
    if (batch->marker != NULL)
        return next_answer(window, batch, action);
    *action = (struct action){.kind = ACTION_ACK, .count = batch->entries};
    LIST_EACH (link, &window->unacked.entries) {
        struct entry *entry = CONTAINER_OF(link, struct entry, in_window);
        if (entry->batch != batch)
            break;
        if (batch->sorted)
            batches_add_pending(&window->unacked.to_ack, entry);
        else
            action->tag = release_oldest(window, entry, now);
    }
    if (batch->sorted)
        return next_single(window, now, action);
    calls_on_ack(window, batch->messages > 0);
    return true;
}

static void finish_batch(struct window *window, struct batch *batch, int64_t now)
{
    requeue_on_batch(window, batch);
    if (batch->messages > 0) {
        window->acks.has_progressed = true;
        timeout_on_batch(window, batch, now);
    }
    if (batch->is_barrier)
        calls_on_barrier_acked(window);
    batches_free_batch(window, batch);
}

/* A backlog of queries has a batch for each, too many to search at every turn. */
static bool next_report(struct window *window, int64_t now, struct action *action)
{
    bool has_empty = false;
    if (!window->acks.may_report)
        return false;
    LIST_EACH (link, &window->unacked.batches) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        has_empty |= batch->entries == 0;
        const bool finished = batch->closed && batch->entries == 0;
        if (!finished && !batch->partly_acked)
            continue;
        *action = (struct action){.kind = ACTION_REPORT, .batch = batch->report};
        batch->report = (struct batch_report){.opened_at = batch->report.opened_at};
        batch->partly_acked = false;
        if (finished)
            finish_batch(window, batch, now);
        return true;
    }
    window->acks.may_report = has_empty;
    return false;
}

/* In doubt the messages stay unacked, so that whoever gets them next is in doubt too. Only those
 * that a requeue would bring to the delivery limit cannot wait. */
static bool waits_for_doubt(const struct window *window, int64_t now)
{
    return window->doubt.is_open &&
           (window->unacked.guarded == 0 || !timeout_gives_up(window, now));
}

/* Near that limit parking goes on, since the broker drops what it takes back once more. */
static bool next_in_doubt(struct window *window, int64_t now, struct action *action)
{
    return next_single(window, now, action) ||
           (window->unacked.guarded > 0 && parking_next(window, now, action)) ||
           next_report(window, now, action);
}

bool acks_next(struct window *window, int64_t now, struct action *action)
{
    if (waits_for_doubt(window, now))
        return next_in_doubt(window, now, action);
    parking_watch(window, now);
    if (window_lets_overtake(window)) {
        /* A requeue would wait for the stuck message's batch, and so stop the queue. */
        if (window->options.failure.requeue == REQUEUE_ONCE)
            requeue_cancel(window);
        if (window->acks.searched != window->revision && list_is_empty(&window->unacked.to_ack))
            find_overtakers(window);
    }
    return next_single(window, now, action) || parking_next(window, now, action) ||
           next_batch(window, now, action) || next_report(window, now, action);
}
