#include <inttypes.h>

#include "broker/topology.h"
#include "commands/command.h"
#include "common/json_write.h"
#include "sink/inspector.h"

struct row {
    const struct queue_settings *queue;
    struct queue_state live, dead;
};

struct report {
    struct row *rows;
    size_t count;
    bool has_engine, engine_answers;
    int64_t backlog;
};

static bool look_at_queues(const struct settings *settings, struct report *report,
                           struct error *error)
{
    struct link link = {&settings->broker, "bulkhop status", .publishes = false};
    bool good = link_connect(&link, error);
    for (; good && report->count < settings->queue_count; report->count++) {
        struct row *row = &report->rows[report->count];
        row->queue = &settings->queues[report->count];
        good = topology_look(&link, row->queue->name, &row->live, error) &&
               topology_look(&link, row->queue->dead_queue, &row->dead, error);
    }
    link_close(&link);
    return good;
}

static void look_at_engine(const struct settings *settings, struct report *report,
                           struct error *error)
{
    struct inspector *inspector = inspector_create(&settings->sink, error);
    report->engine_answers =
        inspector != NULL && inspector_backlog(inspector, &report->backlog, error);
    if (inspector != NULL)
        inspector_destroy(inspector);
}

static void write_json(const struct report *report, struct buffer *out)
{
    buffer_append(out, TEXT("{\"queues\":["));
    for (const struct row *row = report->rows; row < report->rows + report->count; row++) {
        json_write_separator(out);
        buffer_append_byte(out, '{');
        json_write_string_member(out, "name", text_of(row->queue->name));
        buffer_format(out, ",\"exists\":%s", row->live.exists ? "true" : "false");
        json_write_integer_member(out, "depth", row->live.ready);
        json_write_integer_member(out, "consumers", row->live.consumers);
        json_write_integer_member(out, "parked", row->dead.ready);
        buffer_append_byte(out, '}');
    }
    buffer_append(out, TEXT("],\"engine\":"));
    if (!report->has_engine)
        buffer_append(out, TEXT("null"));
    else if (report->backlog < 0)
        buffer_format(out, "{\"answers\":%s,\"task_backlog\":null}",
                      report->engine_answers ? "true" : "false");
    else
        buffer_format(out, "{\"answers\":true,\"task_backlog\":%" PRId64 "}", report->backlog);
    buffer_append(out, TEXT("}\n"));
}

static void write_table(const struct report *report, enum engine engine, struct buffer *out)
{
    int width = (int)strlen("QUEUE");
    for (size_t i = 0; i < report->count; i++)
        width = LARGER(width, (int)strlen(report->rows[i].queue->name));
    buffer_format(out, "%-*s %10s %10s %10s\n", width, "QUEUE", "DEPTH", "CONSUMERS", "PARKED");
    for (const struct row *row = report->rows; row < report->rows + report->count; row++)
        buffer_format(out, "%-*s %10" PRIu32 " %10" PRIu32 " %10" PRIu32 "%s\n", width,
                      row->queue->name, row->live.ready, row->live.consumers, row->dead.ready,
                      row->live.exists ? "" : "  (does not exist)");
    if (report->backlog >= 0)
        buffer_format(out, "\n%s has %" PRId64 " unfinished tasks\n", engine_name(engine),
                      report->backlog);
    else if (report->engine_answers)
        buffer_append(out, TEXT("\nThe engine answers\n"));
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct settings *settings = &invocation->settings;
    if (!invocation_load(invocation, NEED_BROKER | NEED_QUEUE, error))
        return EXIT_USAGE;
    struct report report = {
        .rows = arena_alloc(&invocation->arena, settings->queue_count, sizeof(struct row)),
        .has_engine = settings->sink.urls.count > 0,
        .backlog = -1,
    };
    if (!look_at_queues(settings, &report, error))
        return EXIT_FAILED;
    if (report.has_engine)
        look_at_engine(settings, &report, error);

    struct buffer out = {0};
    if (invocation_option(invocation, "json") != NULL)
        write_json(&report, &out);
    else
        write_table(&report, settings->sink.engine, &out);
    command_print(&out);
    return report.has_engine && !report.engine_answers ? EXIT_FAILED : EXIT_DONE;
}

const struct command status_command = {
    .name = "status",
    .synopsis = "[--json] [OPTIONS]",
    .summary = "show each queue's depth, consumers and parked messages",
    .details =
        "Shows each queue's depth, consumers and parked messages and, if an engine is set, its "
        "task\n"
        "backlog. The depth leaves out messages that a consumer holds: AMQP does not count them.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "print one JSON object", NULL},
            {0},
        },
    .run = run,
};
