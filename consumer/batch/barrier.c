/* A query runs alone, since what it matches depends on when it runs. Its message is a batch of its
 * own, a barrier. That begins once the broker has applied all earlier acks, and nothing later
 * begins until it has applied the barrier's. Otherwise a crash could replay "delete the products of
 * seller B; move P to B", and so delete P. */
#include "batch/state.h"

bool barrier_is_needed(const struct entry *entry)
{
    for (size_t i = 0; i < entry->unresolved; i++)
        if (entry->plan->operations[i].query != NULL)
            return true;
    return false;
}

bool barrier_awaits_acks(const struct window *window)
{
    const struct batch *oldest = batches_oldest(window);
    return window->calls.has_unproven_acks &&
           (window->calls.follows_barrier || (oldest != NULL && oldest->is_barrier));
}

bool barrier_holds_back(const struct window *window, const struct batch *batch)
{
    const struct batch *oldest = batches_oldest(window);
    return batch != oldest && (batch->is_barrier || oldest->is_barrier);
}

/* Of the writes a, b, query, c in one message, a and b go first, then the query, and then c. */
const struct write *barrier_find_fence(const struct window *window)
{
    const struct batch *oldest = batches_oldest(window);
    if (oldest == NULL || !oldest->is_barrier)
        return NULL;
    LIST_EACH (link, &window->unresolved) {
        const struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (write->entry->batch != oldest)
            break;
        if (write->operation->query != NULL)
            return link == window->unresolved.next ? write + 1 : write;
    }
    return NULL;
}

/* A requeue would repeat all of the message, so its earlier writes count toward a query's time. */
void barrier_on_stored(struct batch *batch, int64_t sent_at, int64_t now)
{
    if (!batch->is_barrier)
        return;
    batch->worked_for += now - LARGER(sent_at, batch->worked_until);
    batch->worked_until = now;
}

/* One that began late has a better chance after a requeue. And the broker may have shown that its
 * timeout is shorter than the settings say. That counts only until a batch gets through, since
 * after a freeze the timeout seems far shorter than it is. */
bool barrier_is_too_slow(const struct window *window, int64_t sent_at, int64_t now)
{
    const int64_t spent = batches_oldest(window)->worked_for + now - sent_at;
    return (now >= timeout_deadline(window) && spent >= timeout_allowance(&window->options) / 2) ||
           (window->ending == ENDING_TIMED_OUT && window->timed_out_after > 0 &&
            !window->has_progressed && spent >= window->timed_out_after / 2);
}

/* No time is left for the writes behind a query that is too slow. Waiting for them would give the
 * message back, and begin the query again, for ever. */
void barrier_abandon_rest(struct window *window, struct write *query)
{
    struct entry *entry = query->entry;
    for (struct write *write = query + 1; write < entry->writes + entry->plan->count; write++)
        batches_resolve(window, write);
}

bool window_has_time_for(const struct window *window, const struct request *request, int64_t now)
{
    return window->phase == PHASE_CONSUMING && !timeout_gives_up(window, now) &&
           !barrier_is_too_slow(window, request->sent_at, now);
}
