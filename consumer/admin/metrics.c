/* /metrics. Users alert on these names: never rename one. A label's value is a queue's name from
 * the settings, or a word from a fixed list. */
#include <inttypes.h>
#include <stdio.h>

#include "admin/snapshot.h"
#include "common/os/clock.h"
#include "model/version.h"

/* One family of one queue. */
struct writer {
    struct buffer *out;
    const struct snapshot *snapshot;
    const struct pipeline_view *view;
    const struct queue_counts *servers; /* NULL if it is unknown. */
    const char *name;
};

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
    buffer_format(writer->out, "bulkhop_%s%s{queue=\"", writer->name, suffix);
    append_label_value(writer->out, writer->view->queue->name);
    if (label != NULL)
        buffer_format(writer->out, "\",%s=\"%s", label, word);
    buffer_format(writer->out, "\"} %.15g\n", value);
}

static void plain(const struct writer *writer, double value)
{
    sample(writer, "", NULL, NULL, value);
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

enum family {
    MESSAGES,
    PARKED,
    DROPPED,
    RETRIES,
    REQUEUES,
    RECONNECTS,
    BATCH_MESSAGES,
    REQUEST_SECONDS,
    TIME_TO_STORED,
    CHANGE_TO_STORED,
    LAG,
    UNACKED,
    OLDEST_UNACKED,
    QUEUE_DEPTH,
    DEAD_QUEUE_DEPTH,
    QUEUE_PAUSED,
    BROKER_UP,
    ENGINE_UP,
};

static const struct {
    const char *name, *type, *help;
} families[] = {
    [MESSAGES] = {"messages_total", "counter", "Messages, by outcome."},
    [PARKED] = {"parked_total", "counter", "Parked messages, by reason."},
    [DROPPED] = {"dropped_total", "counter", "Writes that changed nothing, by cause."},
    [RETRIES] = {"retries_total", "counter", "Operations that failed, to be sent again."},
    [REQUEUES] = {"requeues_total", "counter", "Times that messages were given back, by cause."},
    [RECONNECTS] = {"reconnects_total", "counter", "Subscriptions that were lost, or failed."},
    [BATCH_MESSAGES] = {"batch_messages", "histogram", "Messages in a settled batch."},
    [REQUEST_SECONDS] = {"request_seconds", "histogram", "From sending a write to its verdict."},
    [TIME_TO_STORED] = {"time_to_stored_seconds", "histogram",
                        "From the arrival of a batch's oldest message to its ack."},
    [CHANGE_TO_STORED] = {"change_to_stored_seconds", "histogram",
                          "From the time of a change to its ack."},
    [LAG] = {"lag_seconds", "gauge", "The age of the oldest unsettled change."},
    [UNACKED] = {"unacked_messages", "gauge", "Messages that this process holds."},
    [OLDEST_UNACKED] = {"oldest_unacked_seconds", "gauge", "How long it has held the oldest."},
    [QUEUE_DEPTH] = {"queue_depth", "gauge", "Ready messages in the queue."},
    [DEAD_QUEUE_DEPTH] = {"dead_queue_depth", "gauge", "Messages in its dead-letter queue."},
    [QUEUE_PAUSED] = {"queue_paused", "gauge", "1 while queue.paused is set."},
    [BROKER_UP] = {"broker_up", "gauge", "0 while consuming or parking fails."},
    [ENGINE_UP] = {"engine_up", "gauge", "0 while writes fail, or the engine does not answer."},
};

static void write_counts(const struct writer *writer, enum family family)
{
    const struct stats *stats = writer->view->stats;
    if (family == MESSAGES) {
        sample(writer, "", "outcome", "stored", (double)stats->stored);
        sample(writer, "", "outcome", "skipped", (double)stats->skipped);
        sample(writer, "", "outcome", "parked", (double)stats_count_parked(stats));
        sample(writer, "", "outcome", "requeued", (double)stats->requeued);
    } else if (family == PARKED) {
        for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
            sample(writer, "", "reason", reason_name(reason), (double)stats->parked[reason]);
    } else if (family == DROPPED) {
        for (enum drop_cause cause = DROP_NONE + 1; cause < DROP_COUNT; cause++)
            sample(writer, "", "cause", drop_cause_name(cause), (double)stats->dropped[cause]);
    } else if (family == REQUEUES) {
        for (enum requeue_cause cause = 0; cause < CAUSE_COUNT; cause++)
            sample(writer, "", "cause", requeue_cause_name(cause), (double)stats->requeues[cause]);
    } else {
        plain(writer, (double)(family == RETRIES ? stats->retries : stats->reconnects));
    }
}

static void write_depth(const struct writer *writer, const struct queue_state *state)
{
    if (state->counted)
        plain(writer, state->ready);
}

static void write_lag(const struct writer *writer, int64_t lag)
{
    if (lag >= 0)
        plain(writer, (double)lag / SECOND);
}

static void write_family(const struct writer *writer, enum family family)
{
    const struct pipeline_view *view = writer->view;
    switch (family) {
    case BATCH_MESSAGES:
        spread(writer, &view->stats->batch_messages, 1, 1);
        break;
    case REQUEST_SECONDS:
        spread(writer, &view->stats->request_time, MILLISECOND, SECOND);
        break;
    case TIME_TO_STORED:
        spread(writer, &view->stats->time_to_stored, MILLISECOND, SECOND);
        break;
    case CHANGE_TO_STORED:
        spread(writer, view->change_to_stored, CHANGE_TO_STORED_UNIT, SECOND);
        break;
    case LAG:
        write_lag(writer, snapshot_lag(writer->snapshot, view));
        break;
    case UNACKED:
        plain(writer, (double)view->unacked);
        break;
    case OLDEST_UNACKED:
        plain(writer, (double)snapshot_oldest_age(writer->snapshot, view) / SECOND);
        break;
    case QUEUE_DEPTH:
    case DEAD_QUEUE_DEPTH:
        if (writer->servers != NULL)
            write_depth(writer,
                        family == QUEUE_DEPTH ? &writer->servers->live : &writer->servers->dead);
        break;
    case QUEUE_PAUSED:
        plain(writer, view->queue->paused);
        break;
    case BROKER_UP:
        plain(writer, health_broker_fault(view) == NULL);
        break;
    case ENGINE_UP:
        plain(writer, health_engine_fault(writer->snapshot, view) == NULL);
        break;
    default:
        write_counts(writer, family);
    }
}

static void describe(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_format(out, "# HELP bulkhop_%s %s\n# TYPE bulkhop_%s %s\n", name, help, name, type);
}

void metrics_write(const struct snapshot *snapshot, struct buffer *out)
{
    const struct server_state *servers = snapshot->servers;
    for (enum family family = 0; family < COUNT_OF(families); family++) {
        describe(out, families[family].name, families[family].type, families[family].help);
        for (size_t i = 0; i < snapshot->count; i++) {
            const struct writer writer = {
                out, snapshot, &snapshot->views[i],
                servers != NULL && servers->broker_answers ? &servers->queues[i] : NULL,
                families[family].name};
            write_family(&writer, family);
        }
    }
    describe(out, "engine_task_backlog", "gauge", "The engine's unfinished tasks.");
    if (servers != NULL && servers->task_backlog >= 0)
        buffer_format(out, "bulkhop_engine_task_backlog %" PRId64 "\n", servers->task_backlog);
    describe(out, "build_info", "gauge", "Always 1.");
    buffer_append(out, TEXT("bulkhop_build_info{version=\"" BULKHOP_VERSION "\"} 1\n"));
}
