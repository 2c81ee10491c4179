/* From a delivery to its place in a batch, by how often the message has been returned.
 *
 * A quorum queue puts returned messages behind those returned before. So if 1-9 were returned, and
 * a consumer with room for three took and returned 1-3, the order is now 4-9, 1-3. But an older
 * message has always been returned at least as often as a newer one. So the returned messages that
 * come to an empty window are gathered, and sorted by that count. */
#include <stdlib.h>

#include "batch/state.h"

/* A quorum queue drops a message once it is returned more often than the queue's limit. So many
 * deliveries are kept in hand, for disconnects. */
#define DELIVERIES_IN_HAND 2
/* After this silence, no more returned messages are expected. */
#define GATHERING_TIME (250 * MILLISECOND)
/* Once the window has been empty for so long, another consumer may have had the queue. */
#define IDLE_TIME SECOND

static bool is_near_limit(const struct window *window, const struct message *message,
                          uint32_t returns)
{
    const uint32_t limit = window->channel.delivery_limit;
    return limit > 0 && (uint64_t)message->delivery_count + returns >= limit;
}

bool window_guards(const struct window *window, const struct message *message)
{
    return is_near_limit(window, message, DELIVERIES_IN_HAND);
}

/* The broker took the last channel away, and if it takes this one too, it drops the message. */
static bool is_too_late_to_write(const struct window *window, const struct message *message)
{
    const enum ending ending = window->channel.last_ending;
    return ending != ENDING_CLEAN && message->delivery_count > 0 &&
           is_near_limit(window, message, ending == ENDING_TIMED_OUT);
}

/* The entry keeps its plan. Until the message is parked, another process may yet write it, so later
 * messages for its documents must not overtake it. */
static void refuse_untried(struct entry *entry)
{
    entry->untried = true;
    entry->refusal = plan_park(REASON_DELIVERY_LIMIT,
                               TEXT("the broker took it back before it was acked, until it came to "
                                    "the queue's delivery limit"),
                               operation_document_name(entry->plan->operations));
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
    if (entry->guarded)
        requeue_cancel(window);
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

static bool is_gathering(const struct window *window)
{
    return window->redeliveries.sort_at != NEVER;
}

/* All take the time of the first to arrive, since the consumer timeout counts from that one. */
void admission_sort(struct window *window)
{
    if (!is_gathering(window))
        return;
    const int64_t first_at = batches_oldest_entry(window)->message->received_at;
    struct entry **entries = memory_zeroed(window->unacked.count, sizeof(struct entry *));
    size_t count = 0;
    LIST_EACH (link, &window->unacked.entries)
        entries[count++] = CONTAINER_OF(link, struct entry, in_window);
    qsort(entries, count, sizeof(struct entry *), compare_age);

    bool moved = false;
    for (size_t i = 0; i < count; i++) {
        moved |= i > 0 && entries[i]->message->tag < entries[i - 1]->message->tag;
        entries[i]->message->received_at = first_at;
        enter(window, entries[i]);
    }
    LIST_EACH (link, &window->unacked.batches)
        CONTAINER_OF(link, struct batch, link)->sorted = moved;
    window->redeliveries.sort_at = NEVER;
    free(entries);
}

/* Half of the messages' time is kept for writing. Otherwise a caller that is slow to admit them
 * would gather them and give them back for ever. */
static void gather_for(struct window *window, int64_t time, int64_t now)
{
    const int64_t allowance = timeout_allowance(&window->options);
    const int64_t first_at = batches_oldest_entry(window)->message->received_at;
    window->redeliveries.sort_at =
        SMALLER(now + SMALLER(time, allowance / 8), first_at + allowance / 2);
}

static void await_silence(struct window *window, int64_t now)
{
    window->redeliveries.was_late = false;
    gather_for(window, GATHERING_TIME, now);
}

/* A caller that comes late may have been frozen, with deliveries unread in its socket. So it gets
 * as long again to read them; but only once, since a busy caller is always late. */
static void allow_for_lateness(struct window *window, int64_t now)
{
    struct redeliveries *redeliveries = &window->redeliveries;
    if (now <= redeliveries->sort_at || redeliveries->was_late)
        return;
    redeliveries->was_late = true;
    gather_for(window, SMALLER(now - redeliveries->sort_at, GATHERING_TIME), now);
}

void window_expect_more(struct window *window, int64_t now)
{
    if (is_gathering(window))
        await_silence(window, now);
}

void window_warm(const struct window *window, const struct plan *plan)
{
    if (plan->count > 0)
        write_queues_warm(&window->queues, plan->operations);
}

void window_admit(struct window *window, struct message *message, struct plan *plan, int64_t now)
{
    struct redeliveries *redeliveries = &window->redeliveries;
    const bool is_first = window->unacked.count == 0;
    const bool gathers =
        window->options.ordered && message->returns > 0 && (is_first || is_gathering(window));
    assert(window->channel.phase == PHASE_CONSUMING);
    if (message->redelivered)
        lag_on_redelivery(window, message);
    if (is_first && now - redeliveries->busy_at > IDLE_TIME) {
        redeliveries->last_returns = 0;
        redeliveries->has_writes = false;
    }
    if (plan->count > 0 && message->redelivered && !redeliveries->has_writes)
        doubt_on_redelivery(window, plan->operations, now);
    redeliveries->has_writes |= plan->count > 0;
    if (!gathers)
        admission_sort(window);
    struct entry *entry = batches_create_entry(window, message, plan, now);
    entry->guarded = !plan->wants_answer && window_guards(window, message);
    if (plan->count > 0 && is_too_late_to_write(window, message))
        refuse_untried(entry);
    if (!gathers) {
        enter(window, entry);
        return;
    }
    await_silence(window, now);
    if (batches_are_full(window))
        admission_sort(window);
}

/* A stop cuts the gathering short, and older messages may be among those that never come. So the
 * gathered ones go back unwritten, unless the delivery limit forbids that. */
bool admission_watch(struct window *window, int64_t now)
{
    if (window->unacked.count > 0)
        window->redeliveries.busy_at = now;
    if (!is_gathering(window))
        return false;
    allow_for_lateness(window, now);
    const bool is_due = now >= window->redeliveries.sort_at || timeout_gives_up(window, now);
    if (!is_due && window->channel.stop_at == NEVER)
        return false;
    window->redeliveries.cut_short |=
        now < window->redeliveries.sort_at && window->channel.stop_at != NEVER;
    admission_sort(window);
    return !is_due && window->unacked.guarded == 0;
}

bool admission_next(struct window *window, struct action *action)
{
    if (!window->redeliveries.disordered || window->redeliveries.reported)
        return false;
    window->redeliveries.reported = true;
    *action = (struct action){.kind = ACTION_DISORDER};
    return true;
}
