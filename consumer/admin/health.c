/* /readyz and /status. */
#include "admin/snapshot.h"
#include "common/json/write.h"
#include "common/os/clock.h"
#include "model/version.h"

const char *health_broker_fault(const struct pipeline_view *view)
{
    const struct stats *stats = view->stats;
    if (stats->broker_fault.text[0] != '\0')
        return stats->broker_fault.text;
    return stats->parking_fault.text[0] != '\0' && view->unacked > 0 ? stats->parking_fault.text
                                                                     : NULL;
}

/* An idle pipeline, such as a standby's, learns nothing of the engine. The poller does. */
const char *health_engine_fault(const struct snapshot *snapshot, const struct pipeline_view *view)
{
    if (view->engine_failing)
        return view->stats->engine_fault.text;
    return snapshot->servers != NULL && !snapshot->servers->engine_answers
               ? snapshot->servers->engine_fault.text
               : NULL;
}

bool health_is_ready(const struct snapshot *snapshot, struct buffer *reasons)
{
    const size_t before = reasons->size;
    if (snapshot->stopping)
        buffer_append(reasons, TEXT("stopping\n"));
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct pipeline_view *view = &snapshot->views[i];
        const char *broker = health_broker_fault(view);
        const char *engine = view->queue->paused ? NULL : health_engine_fault(snapshot, view);
        if (broker != NULL)
            buffer_format(reasons, "queue %s: broker: %s\n", view->queue->name, broker);
        if (engine != NULL)
            buffer_format(reasons, "queue %s: engine: %s\n", view->queue->name, engine);
        if (broker == NULL && engine == NULL && !view->started)
            buffer_format(reasons, "queue %s: starting\n", view->queue->name);
    }
    return reasons->size == before;
}

static void write_fault(struct buffer *out, const char *name, const char *fault)
{
    if (fault != NULL)
        json_write_string_member(out, name, text_of(fault));
    else
        json_write_raw_member(out, name, TEXT("null"));
}

static void write_queue(const struct snapshot *snapshot, size_t position, struct buffer *out)
{
    const struct pipeline_view *view = &snapshot->views[position];
    const struct server_state *servers = snapshot->servers;
    const bool known = servers != NULL && servers->broker_answers;
    const int64_t lag = snapshot_lag(snapshot, view);
    json_write_separator(out);
    buffer_append_byte(out, '{');
    json_write_string_member(out, "name", text_of(view->queue->name));
    json_write_boolean_member(out, "subscribed", view->subscribed);
    json_write_boolean_member(out, "paused", view->queue->paused);
    json_write_count_member(out, "depth",
                            known ? servers_depth(&servers->queues[position].live) : -1);
    json_write_count_member(out, "dead_depth",
                            known ? servers_depth(&servers->queues[position].dead) : -1);
    json_write_integer_member(out, "unacked", (int64_t)view->unacked);
    json_write_integer_member(out, "oldest_unacked_ms",
                              snapshot_oldest_age(snapshot, view) / MILLISECOND);
    json_write_count_member(out, "lag_ms", lag >= 0 ? lag / MILLISECOND : -1);
    json_write_integer_member(out, "stored", (int64_t)view->stats->stored);
    json_write_integer_member(out, "skipped", (int64_t)view->stats->skipped);
    json_write_integer_member(out, "parked", (int64_t)stats_count_parked(view->stats));
    json_write_integer_member(out, "requeued", (int64_t)view->stats->requeued);
    write_fault(out, "broker_error", health_broker_fault(view));
    write_fault(out, "engine_error", health_engine_fault(snapshot, view));
    buffer_append_byte(out, '}');
}

void health_write_status(const struct snapshot *snapshot, struct buffer *out)
{
    struct buffer reasons = {0};
    buffer_append_byte(out, '{');
    json_write_string_member(out, "version", TEXT(BULKHOP_VERSION));
    json_write_boolean_member(out, "ready", health_is_ready(snapshot, &reasons));
    json_write_count_member(out, "task_backlog",
                            snapshot->servers != NULL ? snapshot->servers->task_backlog : -1);
    json_write_raw_member(out, "queues", TEXT("["));
    for (size_t i = 0; i < snapshot->count; i++)
        write_queue(snapshot, i, out);
    buffer_append(out, TEXT("]}\n"));
    buffer_free(&reasons);
}
