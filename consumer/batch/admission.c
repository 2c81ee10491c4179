/* From a delivery to its place in a batch, by how often it has been returned.
 *
 * A quorum queue puts returned messages behind those returned before. So if 1-9 were returned, and
 * a consumer with room for three took and returned 1-3, the order is now 4-9, 1-3. But an older
 * message has always been returned at least as often, and sorting by that puts it right. */
#include <assert.h>
#include <stdlib.h>

#include "batch/state.h"

/* A quorum queue drops a message once it is returned more often than its limit. Two deliveries are
 * kept in hand, for disconnects. */
#define DELIVERIES_IN_HAND 2
/* After this silence, no more returned messages are expected. */
#define GATHERING_TIME (250 * MILLISECOND)
/* After this long with nothing held, another consumer may have had the queue. */
#define IDLE_TIME SECOND

static bool is_within(const struct window *window, const struct message *message, uint32_t returns)
{
    return window->delivery_limit > 0 &&
           (uint64_t)message->delivery_count + returns >= window->delivery_limit;
}

bool window_guards(const struct window *window, const struct message *message)
{
    return is_within(window, message, DELIVERIES_IN_HAND);
}

/* The broker took the last channel away, and if it does so again, it drops the message. */
static bool is_too_late_to_write(const struct window *window, const struct message *message)
{
    return window->ending != ENDING_CLEAN && message->delivery_count > 0 &&
           is_within(window, message, window->ending == ENDING_TIMED_OUT);
}

/* It keeps its plan: until it is parked, another process may yet write it, so later messages for
 * its documents must not be acked past it. */
static void refuse_untried(struct entry *entry)
{
    const struct plan *plan = entry->plan;
    entry->untried = true;
    entry->unresolved = 0;
    entry->refusal =
        plan_park(REASON_DELIVERY_LIMIT,
                  TEXT("the broker took it back before it was acked, until it came to "
                       "the queue's delivery limit"),
                  plan->count > 0 ? operation_document_name(plan->operations) : plan->failed);
}

static bool needs_order(const struct entry *entry)
{
    const struct plan *plan = entry->plan;
    for (size_t i = 0; !entry->untried && i < plan->count; i++)
        if (plan->operations[i].query != NULL ||
            (plan->operations[i].id.size > 0 && !plan->operations[i].versioned))
            return true;
    return false;
}

static void enter(struct window *window, struct entry *entry)
{
    struct redeliveries *redeliveries = &window->redeliveries;
    const uint32_t returns = entry->message->returns;
    if (window->options.ordered && (returns == 0 || needs_order(entry))) {
        redeliveries->disordered |=
            redeliveries->last_returns > 0 && returns > redeliveries->last_returns;
        redeliveries->last_returns = returns;
    }
    batches_enter(window, entry);
}

static int compare_age(const void *left, const void *right)
{
    const struct message *a = (*(struct entry *const *)left)->message;
    const struct message *b = (*(struct entry *const *)right)->message;
    if (a->returns != b->returns)
        return a->returns > b->returns ? -1 : 1;
    return a->tag < b->tag ? -1 : a->tag > b->tag;
}

/* The window holds nothing else meanwhile. */
void admission_sort(struct window *window)
{
    struct list *gathered = &window->redeliveries.entries;
    if (list_is_empty(gathered))
        return;
    const int64_t first_at = batches_oldest_entry(window)->message->received_at;
    struct entry **entries = memory_zeroed(window->size, sizeof(struct entry *));
    size_t count = 0;
    for (struct list *link; (link = list_take(gathered)) != NULL;)
        entries[count++] = CONTAINER_OF(link, struct entry, in_batch);
    qsort(entries, count, sizeof(struct entry *), compare_age);

    bool moved = false;
    for (size_t i = 0; i < count; i++) {
        moved |= i > 0 && entries[i]->message->tag < entries[i - 1]->message->tag;
        entries[i]->message->received_at = first_at;
        enter(window, entries[i]);
    }
    LIST_EACH (link, &window->batches)
        CONTAINER_OF(link, struct batch, link)->sorted = moved;
    window->redeliveries.sort_at = NEVER;
    free(entries);
}

static bool gathers(struct window *window, const struct message *message, int64_t now)
{
    struct redeliveries *redeliveries = &window->redeliveries;
    if (window->size == 0 && now - redeliveries->busy_at > IDLE_TIME)
        redeliveries->last_returns = 0;
    return window->options.ordered && message->returns > 0 &&
           (window->size == 0 || !list_is_empty(&redeliveries->entries));
}

void window_admit(struct window *window, struct message *message, struct plan *plan, int64_t now)
{
    assert(window->phase == PHASE_CONSUMING);
    if (message->redelivered)
        lag_on_redelivery(window, message);
    const bool waits = gathers(window, message, now);
    if (!waits)
        admission_sort(window);
    struct entry *entry = batches_create_entry(window, message, plan, now);
    entry->guarded = !plan->wants_answer && window_guards(window, message);
    if (plan->count > 0 && is_too_late_to_write(window, message))
        refuse_untried(entry);
    if (!waits) {
        enter(window, entry);
        return;
    }
    list_append(&window->redeliveries.entries, &entry->in_batch);
    window->redeliveries.sort_at =
        now + SMALLER(GATHERING_TIME, timeout_allowance(&window->options) / 8);
    if (batches_are_full(window))
        admission_sort(window);
}

/* A stop cuts the gathering short, and older messages may be among those that never come. So the
 * gathered ones go back unwritten, unless the delivery limit forbids that. */
static void stop_gathering(struct window *window, int64_t now)
{
    admission_sort(window);
    if (window->guarded == 0)
        window->stop_at = SMALLER(window->stop_at, now);
}

bool admission_next(struct window *window, int64_t now, struct action *action)
{
    struct redeliveries *redeliveries = &window->redeliveries;
    if (window->size > 0)
        redeliveries->busy_at = now;
    if (now >= redeliveries->sort_at || timeout_gives_up(window, now))
        admission_sort(window);
    else if (window->stop_at != NEVER && !list_is_empty(&redeliveries->entries))
        stop_gathering(window, now);
    if (!redeliveries->disordered || redeliveries->reported)
        return false;
    redeliveries->reported = true;
    *action = (struct action){.kind = ACTION_DISORDER};
    return true;
}
