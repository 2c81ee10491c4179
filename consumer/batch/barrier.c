/* A query runs alone, since what it matches depends on when it runs. Its message is a batch of its
 * own, a barrier. The barrier begins once the broker has applied all earlier acks, and nothing
 * later begins until the broker has applied the barrier's ack. Otherwise a crash could replay
 * "delete the products of seller B; move P to B", and so delete P. calls.c awaits those acks.
 *
 * Messages that replace groups can share a barrier: see runs.c. One with a version or a date is
 * first vetted, since it must be dropped whole or not at all.
 *
 * But one index that is down must not stop the others. So while a query is stuck for that, the
 * later writes that it cannot touch pass it. To those it makes no difference when the query runs.
 */
#include "batch/state.h"

bool barrier_must_vet(const struct write *write)
{
    const struct operation *operation = write->operation;
    return operation->query != NULL && !write->is_vetted &&
           (operation->group_field != NULL || operation_is_judged_whole(operation));
}

static enum barrier_step step_of(const struct write *write)
{
    return write->operation->query == NULL ? BARRIER_WRITE
           : barrier_must_vet(write)       ? BARRIER_VET
                                           : BARRIER_QUERY;
}

/* Of the writes a, b, query, c in one message, a and b go first, then the query, and then c. */
static void find_step(const struct window *window, struct barriers *barriers)
{
    bool is_querying = false;
    barriers->fence = NULL;
    barriers->step = BARRIER_QUERY;
    LIST_EACH (link, &window->unacked.writes) {
        const struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (write->entry->batch != barriers->oldest || !barriers->oldest->is_barrier)
            break;
        barriers->step = SMALLER(barriers->step, step_of(write));
        is_querying |= write->operation->query != NULL && write->queue->busy;
        if (write->operation->query != NULL && write->entry->group.fields == 0) {
            barriers->fence = write + 1;
            break;
        }
    }
    if (is_querying && barriers->step == BARRIER_QUERY)
        barriers->step = BARRIER_WAIT;
}

/* What was written before the request's first query makes no difference to it. */
void barrier_describe(const struct window *window, struct flight *flight)
{
    struct request *request = &flight->request;
    struct buffer all = {0};
    size_t queries = 0;
    request->vets = barrier_must_vet(flight->writes[0]);
    struct entry *first = flight->writes[0]->entry;
    for (struct list *link = &first->in_window; !request->vets && link != &window->unacked.entries;
         link = link->next) {
        const struct entry *entry = CONTAINER_OF(link, struct entry, in_window);
        if (entry->batch != first->batch)
            break;
        for (const struct write *at = entry->writes; at < entry->writes + entry->plan->count;
             at++) {
            const struct written written = {
                .id = at->operation->id, .routing = at->operation->routing, .queries = queries};
            if (entry != first && at->is_written && at->operation->query == NULL)
                buffer_append_item(&all, &written, sizeof(written));
            queries += queries < request->count && at == flight->writes[queries];
        }
    }
    request->written = (void *)all.data;
    request->written_count = all.size / sizeof(struct written);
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
    find_step(window, barriers);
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
        return batch != barriers->oldest || step_of(write) != barriers->step ||
               (barriers->fence != NULL && write >= barriers->fence);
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
 * when it took the last channels away. In a run, no one query is to blame. */
bool barrier_is_too_slow(const struct window *window, const struct flight *flight, int64_t now)
{
    if (batches_oldest(window)->messages > 1)
        return false;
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
