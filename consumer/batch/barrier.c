/* A query runs alone, since what it matches depends on when it runs. Its message is a batch of its
 * own, a barrier. The barrier begins once the broker has applied all earlier acks, and nothing
 * later begins until the broker has applied the barrier's ack. Otherwise a crash could replay
 * "delete the products of seller B; move P to B", and so delete P. calls.c awaits those acks. */
#include "batch/state.h"

bool barrier_delays(const struct window *window, const struct batch *batch)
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
    LIST_EACH (link, &window->unacked.writes) {
        const struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (write->entry->batch != oldest)
            break;
        if (write->operation->query != NULL)
            return link == window->unacked.writes.next ? write + 1 : write;
    }
    return NULL;
}

/* A requeue would repeat the whole message, so the writes before a query count toward its time. */
void barrier_on_stored(struct batch *batch, int64_t sent_at, int64_t now)
{
    if (!batch->is_barrier)
        return;
    batch->worked_for += now - LARGER(sent_at, batch->worked_until);
    batch->worked_until = now;
}

/* A query is given up only once it has had half of all the time there is: one that began late has a
 * better chance after a requeue. That time is what the settings allow, or what the broker allowed
 * when it took the last channel away. The broker's figure counts only until a batch gets through,
 * since after a freeze its timeout seems far shorter than it is. */
bool barrier_is_too_slow(const struct window *window, int64_t sent_at, int64_t now)
{
    const int64_t spent = batches_oldest(window)->worked_for + now - sent_at;
    const int64_t allowed = window->timeout.overran_after;
    return (now >= timeout_deadline(window) && spent >= timeout_allowance(&window->options) / 2) ||
           (window->channel.last_ending == ENDING_TIMED_OUT && allowed > 0 &&
            !window->acks.has_progressed && spent >= allowed / 2);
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
    return window->channel.phase == PHASE_CONSUMING && !timeout_gives_up(window, now) &&
           (request->operations[0]->query == NULL ||
            !barrier_is_too_slow(window, request->sent_at, now));
}
