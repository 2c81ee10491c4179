/* Loading from a queue. */
#include <string.h>

#include "broker/topology/live_queue.h"
#include "reindex/loading.h"

static bool has_workers(const struct record *record, const char *queue)
{
    for (size_t i = 0; i < record->load_count; i++)
        if (strcmp(record->loads[i].queue, queue) == 0)
            return true;
    return false;
}

/* A worker records itself before it subscribes, so the record is read after the queue. */
bool load_check_queue(struct rebuild *rebuild, struct error *error)
{
    const char *name = rebuild->options->source.name;
    struct queue_state state;
    bool is_live = false;
    for (size_t i = 0; i < rebuild->settings->queue_count; i++)
        is_live |= strcmp(rebuild->settings->queues[i].name, name) == 0 ||
                   strcmp(rebuild->settings->queues[i].group, name) == 0;
    if (!rebuild_look_at_queue(rebuild, name, &state, error) ||
        !topology_refuse_stream(&rebuild->publisher.link, name, &state, error) ||
        !rebuild_read(rebuild, error))
        return false;
    if (is_live || (state.consumers > 0 && !has_workers(&rebuild->record, name)))
        return FAIL(error,
                    "%s consumes the queue %s, and would take some of the documents; "
                    "republish to a queue of its own",
                    is_live ? "'run'" : "something else", name);
    return state.exists || rebuild->settings->broker.declare ||
           FAIL(error, "the queue %s does not exist, and broker.declare is false", name);
}

bool load_describe_queue(struct load *load, struct error *error)
{
    struct queue_state state, dead;
    if (!rebuild_look_at_queue(load->rebuild, load->queue.name, &state, error) ||
        !rebuild_count_queue(load->rebuild, load->queue.dead_queue, &dead, error))
        return false;
    load->entry.queue = load->queue.name;
    load->entry.dead_queue = load->queue.dead_queue;
    load->entry.dead_before = dead.ready;
    load->entry.made_queue = !state.exists;
    return true;
}

/* It gets no single active consumer, so that workers share it. */
static bool declare_queue(struct load *load, struct error *error)
{
    struct queue_settings shared = load->queue;
    struct queue_state state;
    shared.ordered = false;
    shared.delivery_limit = load->rebuild->settings->defaults.delivery_limit;
    if (!rebuild_connect(load->rebuild, error) ||
        !live_queue_prepare(&load->rebuild->publisher.link, &shared, true, &state, error))
        return false;
    load->queue.delivery_limit = state.delivery_limit;
    load->queue.kind = state.kind;
    return true;
}

/* A message whose ack was lost is counted twice, so after a reconnect only silence ends the load.
 */
static bool has_total(const struct load *load)
{
    const struct pipeline_view view = pipeline_look(load->pipeline);
    const int64_t total = load->rebuild->options->total;
    return total > 0 && view.stats->reconnects == 0 &&
           load->entry.processed + load->by_others + (int64_t)view.held >= total;
}

bool load_queue(struct load *load, struct error *error)
{
    if (!declare_queue(load, error) ||
        !load_start_pipeline(load, (struct pipeline_options){0}, error) ||
        !load_start_command(load, error) || !load_await_command(load, error))
        return false;
    while (!pipeline_look(load->pipeline).stopped) {
        if (load_is_idle(load) || has_total(load))
            pipeline_drain(load->pipeline);
        if (!load_turn(load, SECOND / 20, error))
            return false;
    }
    const char *failure = pipeline_look(load->pipeline).failure;
    return failure == NULL || FAIL(error, "%s", failure);
}
