/* A queue as the source. Several workers may share it. */
#include "source/reading.h"

static bool check_exists(const struct runtime *runtime, const char *name,
                         const struct queue_state *state, struct error *error)
{
    return state->exists || runtime->settings->broker.declare ||
           FAIL(error, "the queue %s does not exist, and broker.declare is false", name);
}

/* A worker records itself before it subscribes, so the workers are looked up after the queue. */
bool source_check_queue(const struct source_job *job, struct error *error)
{
    struct runtime *runtime = job->runtime;
    const char *name = job->options->source.name;
    struct queue_state state;
    bool is_live = false, has_workers = false;
    for (size_t i = 0; i < runtime->settings->queue_count; i++)
        is_live |= strcmp(runtime->settings->queues[i].name, name) == 0 ||
                   strcmp(runtime->settings->queues[i].group, name) == 0;
    if (!runtime_look_at_queue(runtime, name, &state, error) ||
        !topology_refuse_stream(&runtime->publisher.link, name, &state, error) ||
        (job->has_workers != NULL && !job->has_workers(job->context, &has_workers, error)))
        return false;
    if (is_live || (state.consumers > 0 && !has_workers))
        return FAIL(error,
                    "%s consumes the queue %s, and would take some of the documents; "
                    "republish to a queue of its own",
                    is_live ? "'run'" : "something else", name);
    return check_exists(runtime, name, &state, error);
}

/* The queue gets no single active consumer, so that workers share it. */
static bool start_consuming(struct reading *reading, struct error *error)
{
    struct runtime *runtime = reading->runtime;
    struct subscription_terms terms = reading_terms(reading);
    const struct declaration shared = {.name = terms.queue, .type = reading->model->type};
    struct link *link = &runtime->publisher.link;
    struct queue_state state;
    if (!runtime_look_at_queue(runtime, shared.name, &state, error) ||
        (!state.exists && !live_queue_check_shards(link, shared.name, shared.name, 1, error)) ||
        !check_exists(runtime, shared.name, &state, error))
        return false;
    state.delivery_limit = (uint32_t)runtime->settings->defaults.delivery_limit;
    if (runtime->settings->broker.declare && !topology_prepare(link, &shared, true, &state, error))
        return false;
    terms.delivery_limit = state.delivery_limit;
    terms.kind = state.kind;
    return reading_start_pipeline(reading, &terms, error);
}

/* A message whose ack was lost is counted twice, so after a reconnect only --idle counts. */
static bool has_total(const struct reading *reading)
{
    const struct pipeline_view view = pipeline_look(reading->pipeline);
    const int64_t total = reading->source->total;
    return total > 0 && view.stats->reconnects == 0 &&
           reading->counts.processed + reading->counts.by_others + (int64_t)view.unacked >= total;
}

bool source_read_queue(struct reading *reading, struct error *error)
{
    if (!start_consuming(reading, error) || !reading_run_command(reading, error))
        return false;
    while (!pipeline_look(reading->pipeline).stopped) {
        if (reading_is_idle(reading) || has_total(reading))
            pipeline_drain(reading->pipeline);
        if (!reading_turn(reading, SECOND / 20, error))
            return false;
    }
    return reading_turn(reading, 0, error); /* It may have stopped for a failure. */
}
