/* Loading from a queue or a stream. */
#include <string.h>

#include "reindex/loading.h"

/* A stream's leader counts its messages every 5 s. */
#define COUNTING_TIME (8 * SECOND)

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
        !topology_queue(&load->rebuild->publisher.link, &shared, true, &state, error))
        return false;
    load->queue.delivery_limit = state.delivery_limit;
    load->queue.kind = state.kind;
    return true;
}

/* Silence counts only once COMMAND has ended, which may just have queued the republishing, and
 * only while nothing is held, since the broker sends no more until that is acked. */
static bool is_idle(struct load *load)
{
    const struct pipeline_view view = pipeline_look(load->pipeline);
    const int64_t now = clock_now();
    const bool busy = load->busy_at == 0 || !view.subscribed || view.held > 0;
    if (busy)
        load->busy_at = now;
    return !busy && now - LARGER(load->busy_at, view.delivered_at) >= load->rebuild->options->idle;
}

/* Redeliveries count towards the total too, so reaching it only begins the draining. */
bool load_queue(struct load *load, struct error *error)
{
    const int64_t total = load->rebuild->options->total;
    if (!declare_queue(load, error) ||
        !load_start_pipeline(load, (struct pipeline_options){0}, error) ||
        !load_start_command(load, error) || !load_await_command(load, error))
        return false;
    while (!pipeline_look(load->pipeline).stopped) {
        if (is_idle(load) || (total > 0 && load->entry.processed + load->by_others +
                                                   (int64_t)pipeline_look(load->pipeline).held >=
                                               total))
            pipeline_drain(load->pipeline);
        if (!load_turn(load, SECOND / 20, error))
            return false;
    }
    const char *failure = pipeline_look(load->pipeline).failure;
    return failure == NULL || FAIL(error, "%s", failure);
}

bool load_check_stream(struct rebuild *rebuild, struct error *error)
{
    const char *name = rebuild->options->source.name;
    struct queue_state state;
    return rebuild_look_at_queue(rebuild, name, &state, error) &&
           (state.exists || FAIL(error, "the stream %s does not exist", name));
}

static bool watch_end(struct load *load, struct tap *end, struct error *error)
{
    static const struct stream_start at_end = {STREAM_AT_END, 0};
    struct queue_settings watcher = load->queue;
    watcher.prefetch = 1;
    watcher.stream_start = &at_end;
    tap_close(end);
    return tap_open(end, load->rebuild->loop, load->rebuild->settings, &watcher, error);
}

/* A broker that hangs is silent too, and so is a replica that has lost its stream's leader or lags
 * behind it. Only the leader counts any messages. Its count comes seconds late, and takes in other
 * consumers' bookmarks, so a count above the last offset is believed only for a while. */
static bool confirm_silence(struct load *load, struct tap *end, bool *ended, struct error *error)
{
    const struct pipeline_view view = pipeline_look(load->pipeline);
    const int64_t patience = LARGER(load->rebuild->settings->broker.timeout, COUNTING_TIME);
    struct queue_state state;
    if (!watch_end(load, end, error) ||
        !rebuild_look_at_queue(load->rebuild, load->queue.name, &state, error))
        return FAIL_IN(error, "cannot tell whether the stream %s has ended", load->queue.name);
    const bool unheard =
        !state.hidden && (!state.prompt || (view.last_offset >= 0 && state.ready == 0));
    const bool behind = view.last_offset >= 0 && state.ready > view.last_offset + 1;
    const int64_t now = load->busy_at = clock_now();
    if (load->doubted_since < view.delivered_at)
        load->doubted_since = now;
    const bool waited = now - load->doubted_since >= patience;
    *ended = !unheard && (!behind || waited) &&
             pipeline_look(load->pipeline).delivered_at == view.delivered_at;
    return !unheard || !waited ||
           FAIL(error, "cannot tell whether the stream %s has ended: its leader does not answer",
                load->queue.name);
}

static bool follow_stream(struct load *load, struct tap *end, struct error *error)
{
    for (bool ended = false; !ended && !pipeline_look(load->pipeline).at_end;) {
        struct error ignored; /* The pipeline reports a broker that is away. */
        if (end->delivered)
            pipeline_end_at(load->pipeline, end->first_offset);
        else if (end->lost && pipeline_look(load->pipeline).subscribed)
            watch_end(load, end, &ignored);
        if (!load_turn(load, SECOND / 20, error) ||
            (is_idle(load) && !confirm_silence(load, end, &ended, error)))
            return false;
    }
    return true;
}

/* A stream does not say how long it is. It ends where the next new message lands, or in silence. */
bool load_stream(struct load *load, struct error *error)
{
    struct tap end = {0};
    load->queue.stream_start = &load->source->start;
    const bool good =
        load_start_command(load, error) && load_await_command(load, error) &&
        load_check_stream(load->rebuild, error) &&
        (watch_end(load, &end, error) ||
         FAIL_IN(error, "cannot read %s as a stream", load->queue.name)) &&
        load_start_pipeline(load, (struct pipeline_options){.parking = PARK_IN_PLACE}, error) &&
        follow_stream(load, &end, error);
    tap_close(&end);
    return good;
}
