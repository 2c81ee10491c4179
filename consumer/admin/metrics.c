/* /metrics. Users alert on these names: never rename one. A label's value is a queue's name from
 * the settings, or a word from a fixed list. */
#include <inttypes.h>
#include <stdio.h>

#include "admin/snapshot.h"
#include "common/os/clock.h"
#include "model/version.h"

/* Walks through the queues, once for each family of metrics. */
struct writer {
    struct buffer *out;
    const struct snapshot *snapshot;
    const char *family;
    size_t next;
    struct queue_report queue;
};

static void begin_family(struct writer *writer, const char *name, const char *type,
                         const char *help)
{
    buffer_format(writer->out, "# HELP bulkhop_%s %s\n# TYPE bulkhop_%s %s\n", name, help, name,
                  type);
    writer->family = name;
    writer->next = 0;
}

static bool next_queue(struct writer *writer)
{
    if (writer->next == writer->snapshot->service->count)
        return false;
    writer->queue = health_report(writer->snapshot, writer->next++);
    return true;
}

static void append_label_value(struct buffer *out, const char *value)
{
    for (; *value != '\0'; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, (char)(*value == '\n' ? 'n' : *value));
    }
}

/* `label` is optional. */
static void sample(const struct writer *writer, const char *suffix, const char *label,
                   const char *word, double value)
{
    buffer_format(writer->out, "bulkhop_%s%s{queue=\"", writer->family, suffix);
    append_label_value(writer->out, writer->queue.settings->name);
    if (label != NULL)
        buffer_format(writer->out, "\",%s=\"%s", label, word);
    buffer_format(writer->out, "\"} %.15g\n", value);
}

static void plain(const struct writer *writer, double value)
{
    sample(writer, "", NULL, NULL, value);
}

/* A negative value is unknown, and has no sample. */
static void if_known(const struct writer *writer, int64_t value, double divisor)
{
    if (value >= 0)
        plain(writer, (double)value / divisor);
}

static void labelled(const struct writer *writer, const char *label, const char *word,
                     uint64_t count)
{
    sample(writer, "", label, word, (double)count);
}

static void spread(const struct writer *writer, const struct histogram *histogram, int64_t unit,
                   double divisor)
{
    uint64_t so_far = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        char bound[32];
        snprintf(bound, sizeof(bound), "%g", (double)histogram_bound(i, unit) / divisor);
        so_far += histogram->buckets[i];
        sample(writer, "_bucket", "le", bound, (double)so_far);
    }
    sample(writer, "_bucket", "le", "+Inf", (double)histogram->count);
    sample(writer, "_sum", NULL, NULL, histogram->sum / divisor);
    sample(writer, "_count", NULL, NULL, (double)histogram->count);
}

static void write_counters(struct writer *writer)
{
    const struct pipeline_view *view = &writer->queue.view;
    begin_family(writer, "messages_total", "counter", "Messages, by outcome.");
    while (next_queue(writer)) {
        labelled(writer, "outcome", "stored", view->stats->stored);
        labelled(writer, "outcome", "skipped", view->stats->skipped);
        labelled(writer, "outcome", "parked", stats_count_parked(view->stats));
        labelled(writer, "outcome", "requeued", view->stats->requeued);
    }
    begin_family(writer, "parked_total", "counter", "Parked messages, by reason.");
    while (next_queue(writer))
        for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
            labelled(writer, "reason", reason_name(reason), view->stats->parked[reason]);
    begin_family(writer, "dropped_total", "counter", "Writes that changed nothing, by cause.");
    while (next_queue(writer))
        for (enum drop_cause cause = DROP_NONE + 1; cause < DROP_COUNT; cause++)
            labelled(writer, "cause", drop_cause_name(cause), view->stats->dropped[cause]);
    begin_family(writer, "retries_total", "counter", "Operations that failed, to be sent again.");
    while (next_queue(writer))
        plain(writer, (double)view->stats->retries);
    begin_family(writer, "requeues_total", "counter",
                 "Times that messages were given back, by cause.");
    while (next_queue(writer))
        for (enum requeue_cause cause = 0; cause < CAUSE_COUNT; cause++)
            labelled(writer, "cause", requeue_cause_name(cause), view->stats->requeues[cause]);
    begin_family(writer, "reconnects_total", "counter", "Subscriptions that were lost, or failed.");
    while (next_queue(writer))
        plain(writer, (double)view->stats->reconnects);
}

static void write_histograms(struct writer *writer)
{
    const struct pipeline_view *view = &writer->queue.view;
    begin_family(writer, "batch_messages", "histogram", "Messages in a settled batch.");
    while (next_queue(writer))
        spread(writer, &view->stats->batch_messages, 1, 1);
    begin_family(writer, "request_seconds", "histogram", "From sending a write to its verdict.");
    while (next_queue(writer))
        spread(writer, &view->stats->request_time, MILLISECOND, SECOND);
    begin_family(writer, "time_to_stored_seconds", "histogram",
                 "From the arrival of a batch's oldest message to its ack.");
    while (next_queue(writer))
        spread(writer, &view->stats->time_to_stored, MILLISECOND, SECOND);
    begin_family(writer, "change_to_stored_seconds", "histogram",
                 "From the time of a change to its ack.");
    while (next_queue(writer))
        spread(writer, view->change_to_stored, CHANGE_TO_STORED_UNIT, SECOND);
}

static void write_gauges(struct writer *writer)
{
    const struct queue_report *queue = &writer->queue;
    begin_family(writer, "lag_seconds", "gauge", "The age of the oldest unsettled change.");
    while (next_queue(writer))
        if_known(writer, pipeline_measure_lag(queue->pipeline, writer->snapshot->now), SECOND);
    begin_family(writer, "unacked_messages", "gauge", "Messages that this process holds.");
    while (next_queue(writer))
        plain(writer, (double)queue->view.unacked);
    begin_family(writer, "oldest_unacked_seconds", "gauge", "How long it has held the oldest.");
    while (next_queue(writer))
        plain(writer, (double)queue->oldest_age / SECOND);
    begin_family(writer, "queue_depth", "gauge", "Ready messages in the queue.");
    while (next_queue(writer))
        if_known(writer, queue->depth, 1);
    begin_family(writer, "dead_queue_depth", "gauge", "Messages in its dead-letter queue.");
    while (next_queue(writer))
        if_known(writer, queue->dead_depth, 1);
    begin_family(writer, "queue_paused", "gauge", "1 while queue.paused is set.");
    while (next_queue(writer))
        plain(writer, queue->settings->paused);
    begin_family(writer, "broker_up", "gauge", "0 while consuming or parking fails.");
    while (next_queue(writer))
        plain(writer, queue->broker_fault == NULL);
    begin_family(writer, "engine_up", "gauge",
                 "0 while writes fail, or the engine does not answer.");
    while (next_queue(writer))
        plain(writer, queue->engine_fault == NULL);
}

void metrics_write(const struct snapshot *snapshot, struct buffer *out)
{
    const struct server_state *servers = snapshot->servers;
    struct writer writer = {.out = out, .snapshot = snapshot};
    write_counters(&writer);
    write_histograms(&writer);
    write_gauges(&writer);
    begin_family(&writer, "engine_task_backlog", "gauge", "The engine's unfinished tasks.");
    if (servers != NULL && servers->task_backlog >= 0)
        buffer_format(out, "bulkhop_engine_task_backlog %" PRId64 "\n", servers->task_backlog);
    begin_family(&writer, "build_info", "gauge", "Always 1.");
    buffer_append(out, TEXT("bulkhop_build_info{version=\"" BULKHOP_VERSION "\"} 1\n"));
}
