/* A query runs alone, since what it matches depends on when it runs. Its message is a batch of its
 * own, a barrier. The barrier begins once the broker has applied all earlier acks, and nothing
 * later begins until the broker has applied the barrier's ack. Otherwise a crash could replay
 * "delete the products of seller B; move P to B", and so delete P. calls.c awaits those acks.
 *
 * But one index that is down must not stop the others. So while a query is stuck for that, the
 * later writes that it cannot touch pass it. To those it makes no difference when the query runs.
 */
#include "batch/state.h"

/* Of the writes a, b, query, c in one message, a and b go first, then the query, and then c. */
static const struct write *find_fence(const struct window *window)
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

static bool is_covered(const struct barriers *barriers, const struct path *path)
{
    for (size_t i = 0; i < barriers->count; i++)
        if (barriers->passed[i].path == path && barriers->passed[i].query->operation->id.size == 0)
            return true;
    return false;
}

/* Adds the barrier's queries to those that may be passed, if all of them may. */
static bool pass(const struct window *window, const struct entry *entry, struct barriers *barriers)
{
    for (const struct write *at = entry->writes; at < entry->writes + entry->plan->count; at++) {
        if (at->operation->query == NULL)
            continue;
        const struct path *path = paths_find(window, PATH_DOWN, at);
        if (path == NULL || path->other_names == NULL || barriers->count == MAX_PASSED)
            return false;
        if (!is_covered(barriers, path))
            barriers->passed[barriers->count++] = (struct passed){.query = at, .path = path};
    }
    return true;
}

void barriers_survey(const struct window *window, struct barriers *barriers)
{
    barriers->horizon = UINT64_MAX;
    barriers->oldest = batches_oldest(window);
    barriers->fence = find_fence(window);
    barriers->count = 0;
    LIST_EACH (link, &window->unacked.batches) {
        const struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (batch->is_barrier &&
            (batch->barrier == NULL || !pass(window, batch->barrier, barriers))) {
            barriers->horizon = batch->number - (batch != barriers->oldest);
            return;
        }
    }
}

/* A query with an id is a delete in a pattern. */
static bool may_touch(const struct passed *passed, const struct operation *operation)
{
    const struct operation *query = passed->query->operation;
    return (query->id.size == 0 || text_equal(query->id, operation->id)) &&
           (text_matches(operation->index, query->index) ||
            text_is_among(operation->index, passed->path->other_names));
}

bool barriers_stop(const struct barriers *barriers, const struct write *write)
{
    const struct batch *batch = write->entry->batch;
    if (batch->is_barrier)
        return batch != barriers->oldest || (barriers->fence != NULL && write >= barriers->fence);
    for (size_t i = 0; i < barriers->count; i++)
        if (barriers->passed[i].query->entry->number < write->entry->number &&
            may_touch(&barriers->passed[i], write->operation))
            return true;
    return false;
}

/* Without a lease the query could not work, be the process frozen or the leader slow. */
int64_t barrier_time(const struct window *window, int64_t now)
{
    return window->options.leased ? lease_time(&window->calls.lease, now) : now;
}

/* A requeue would repeat the whole message. So the writes before a query count toward its time, and
 * so do the tries that were needed to find out whether it is to blame. Those that met an outage do
 * not. */
void barrier_on_reply(struct window *window, const struct flight *flight, enum verdict_kind verdict,
                      int64_t now)
{
    struct batch *batch = flight->writes[0]->entry->batch;
    if (!batch->is_barrier || (verdict != VERDICT_STORED && !verdict_is_unclear(verdict)))
        return;
    const int64_t time = barrier_time(window, now);
    batch->worked_for += time - LARGER(flight->began_at, batch->worked_until);
    batch->worked_until = time;
}

/* A query is given up only once it has had half of all the time there is: one that began late has a
 * better chance after a requeue. That time is what the settings allow, or what the broker allowed
 * when it took the last channels away. */
bool barrier_is_too_slow(const struct window *window, const struct flight *flight, int64_t now)
{
    const int64_t spent =
        batches_oldest(window)->worked_for + barrier_time(window, now) - flight->began_at;
    const int64_t allowed = window->timeout.allowed;
    return (now >= timeout_deadline(window) && spent >= timeout_allowance(&window->options) / 2) ||
           (window->channel.last_ending == ENDING_TIMED_OUT && allowed > 0 && spent >= allowed / 2);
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
            !barrier_is_too_slow(window, (const struct flight *)request, now));
}
