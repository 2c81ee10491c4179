/* A model of the engine's searches, and what must hold when a query is over. */
#include "world.h"

static bool matches(const struct record *records, const struct change *query, int document)
{
    return (query->spans || document % INDEXES == change_index(query)) &&
           records[document].exists && records[document].group == query->where;
}

void query_write(struct record *records, const struct change *query)
{
    for (int i = 0; i < DOCUMENTS; i++)
        if (matches(records, query, i) && (query->spared & BIT(i)) == 0)
            engine_write(&records[i], query, false);
}

int64_t query_step_time(struct world *world)
{
    const int64_t timeout = world->scenario.consumer_timeout;
    const int64_t longest = timeout / STEPS_IN_TIMEOUT;
    return timeout > 0 ? longest - world_roll(world, (int)longest / 4) : world_delay(world);
}

struct change *call_query(struct world *world, const struct call *call)
{
    const struct request *request = call->job != NULL ? call->job->request : NULL;
    return request != NULL && request->count > 0 && request->operations[0]->query != NULL
               ? change_of(world, request->operations[0])
               : NULL;
}

static bool is_unwanted(const struct search_job *search, size_t group, int document)
{
    for (size_t i = 0; search->group_count > 0 && i < search->groups[group].unwanted_count; i++)
        if (text_equal(search->groups[group].unwanted[i], document_id(document)))
            return true;
    return false;
}

static void report_group(struct world *world, struct call *call, struct change query, size_t group)
{
    if (call->search.group_count > 0)
        query.where = call->search.groups[group].fields.data[strlen("{\"g\":")] - '0';
    for (int i = 0; i < DOCUMENTS; i++) {
        if (!matches(world->records, &query, i) || is_unwanted(&call->search, group, i))
            continue;
        const struct match match = {.index = index_name(i % INDEXES),
                                    .id = document_id(i),
                                    .routing = TEXT(""),
                                    .group = group,
                                    .elements =
                                        query.has_elements ? ELEMENTS_EXACT : ELEMENTS_NONE};
        call->job->matched |= BIT(i) & ~(call->job->request->count == 1 ? query.spared : 0);
        call->search.on_match(call->search.context, &match);
    }
}

static void report_matches(struct world *world, struct call *call, const struct change *query)
{
    for (size_t i = 0; i < LARGER(call->search.group_count, 1); i++)
        report_group(world, call, *query, i);
}

/* All queries go by one name, even those for which that is an alias of every index. */
static void report_names(struct world *world, const struct call *call)
{
    for (int i = 0; world->scenario.has_alias && i < INDEXES; i++)
        call->search.on_name(call->search.context, index_name(i));
    const struct verdict verdict =
        engine_verdict(world_fault(world) ? VERDICT_RETRY : VERDICT_STORED);
    call->search.done(call->search.context, &verdict);
}

/* A search that fails may have reported matches before. */
bool query_answer(struct world *world, struct call *call)
{
    const struct search_job *search = &call->search;
    const struct change *query = call_query(world, call);
    enum verdict_kind kind = VERDICT_UNFINISHED;
    if (search->on_name != NULL) {
        report_names(world, call);
        return true;
    }
    if (search->goes_on(search->context)) {
        if (query != NULL && call->steps++ < query->steps) {
            call_await(world, call, query_step_time(world));
            return false;
        }
        kind = engine_read_fault(world, query != NULL ? change_index(query) : INDEXES);
    }
    if (kind == VERDICT_STORED || world_chance(world, 50)) {
        if (query != NULL)
            report_matches(world, call, query);
        else
            tombstones_search(world, search);
    }
    world_trace(world, "  search: verdict %d", (int)kind);
    const struct verdict verdict = engine_verdict(kind);
    search->done(search->context, &verdict);
    return true;
}

/* A message that is parked untried shows the window nothing about the consumer timeout. */
static bool has_progressed(const struct world *world, const struct channel *channel)
{
    for (size_t i = 0; i < world->letter_count; i++)
        if (world->letters[i].count > 0 && channel->deliveries[i].state == DELIVERY_ACKED &&
            channel->deliveries[i].parked_as != REASON_DELIVERY_LIMIT)
            return true;
    return false;
}

static bool had_fair_time(const struct world *world, const struct job *job,
                          const struct change *query)
{
    const struct process *process = job->process;
    const int64_t timeout = world->scenario.consumer_timeout;
    const int64_t began_at =
        query->number % MAX_CHANGES == 0 && query->suspected_at == 0 && query->group_version == 0
            ? job->request->sent_at
            : process->channel.deliveries[query->number / MAX_CHANGES].written_at;
    return (timeout > 0 && world->now - began_at >= timeout / 5) ||
           (process->misled > 1 && !has_progressed(world, &process->channel));
}

void query_drop(struct world *world, const struct change *query)
{
    struct letter *letter = &world->letters[query->number / MAX_CHANGES];
    world_require(world, query->group_version < world->group_versions[query->where],
                  "query %d is dropped, but is not stale", query->number);
    for (size_t i = 0; i < letter->count; i++)
        letter->changes[i].superseded = true;
}

/* What the queries of a run must leave shows only in the index, at the end. */
void query_conclude(struct world *world, const struct job *job, struct change *query,
                    enum verdict_kind verdict)
{
    if (verdict == VERDICT_UNFINISHED)
        query->overran |= had_fair_time(world, job, query);
    if (verdict != VERDICT_STORED || job->request->vets)
        return;
    world_require(world,
                  (job->matched & ~job->reached) == 0 || job->request->count > 1 ||
                      job->request->written_count > 0,
                  "query %d counts as stored, but leaves out a document", query->number);
    note_taken(world, query);
}
