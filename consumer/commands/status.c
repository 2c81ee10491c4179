#include <inttypes.h>
#include <stdlib.h>

#include "admin/servers.h"
#include "commands/command.h"
#include "common/json/write.h"

static int64_t count_consumers(const struct queue_state *state)
{
    return state->counted ? (int64_t)state->consumers : -1;
}

static void write_json(const struct settings *settings, const struct server_state *servers,
                       struct buffer *out)
{
    buffer_append(out, TEXT("{\"queues\":["));
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_counts *queue = &servers->queues[i];
        json_write_separator(out);
        buffer_append_byte(out, '{');
        json_write_string_member(out, "name", text_of(settings->queues[i].name));
        json_write_raw_member(out, "exists",
                              text_of(queue->live.hidden   ? "null"
                                      : queue->live.exists ? "true"
                                                           : "false"));
        json_write_count_member(out, "depth", servers_depth(&queue->live));
        json_write_count_member(out, "consumers", count_consumers(&queue->live));
        json_write_count_member(out, "parked", servers_depth(&queue->dead));
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
    json_write_raw_member(out, "engine", settings->sink.urls.count > 0 ? TEXT("{") : TEXT("null"));
    if (settings->sink.urls.count > 0) {
        json_write_boolean_member(out, "answers", servers->engine_answers);
        json_write_count_member(out, "task_backlog", servers->task_backlog);
        buffer_append_byte(out, '}');
    }
    buffer_append(out, TEXT("}\n"));
}

static void write_cell(int64_t count, struct buffer *out)
{
    if (count >= 0)
        buffer_format(out, " %10" PRId64, count);
    else
        buffer_format(out, " %10s", "unknown");
}

static void write_table(const struct settings *settings, const struct server_state *servers,
                        struct buffer *out)
{
    int width = (int)strlen("QUEUE");
    for (size_t i = 0; i < settings->queue_count; i++)
        width = LARGER(width, (int)strlen(settings->queues[i].name));
    buffer_format(out, "%-*s %10s %10s %10s\n", width, "QUEUE", "DEPTH", "CONSUMERS", "PARKED");
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_counts *queue = &servers->queues[i];
        buffer_format(out, "%-*s", width, settings->queues[i].name);
        write_cell(servers_depth(&queue->live), out);
        write_cell(count_consumers(&queue->live), out);
        write_cell(servers_depth(&queue->dead), out);
        buffer_append(out, queue->live.exists ? TEXT("\n") : TEXT("  (does not exist)\n"));
    }
    if (servers->task_backlog >= 0)
        buffer_format(out, "\n%s has %" PRId64 " unfinished tasks\n", settings->sink.engine->title,
                      servers->task_backlog);
    else if (servers->engine_answers)
        buffer_append(out, TEXT("\nThe engine answers\n"));
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct settings *settings = &invocation->settings;
    if (!invocation_load(invocation, NEED_BROKER | NEED_QUEUE, error))
        return EXIT_USAGE;
    struct server_links links = {
        .broker = {.settings = &settings->broker, .name = "bulkhop status"}};
    struct server_state *servers = servers_poll(settings, &links, true);
    servers_close(&links);

    struct buffer out = {0};
    if (servers->broker_answers && invocation_option(invocation, "json") != NULL)
        write_json(settings, servers, &out);
    else if (servers->broker_answers)
        write_table(settings, servers, &out);
    command_print(&out);

    const bool counted = servers->count_fault.text[0] == '\0';
    const bool good = servers->broker_answers && counted &&
                      (servers->engine_answers || settings->sink.urls.count == 0);
    *error = !servers->broker_answers ? servers->broker_fault
             : !counted               ? servers->count_fault
                                      : servers->engine_fault;
    free(servers);
    return good ? EXIT_DONE : EXIT_FAILED;
}

const struct command status_command = {
    .name = "status",
    .synopsis = "[--json] [OPTIONS]",
    .summary = "show each queue's depth, consumers and parked messages",
    .details =
        "Shows each queue's depth, consumers and parked messages and, if an engine is set, its "
        "task\n"
        "backlog. The depth leaves out a consumer's unacked messages: AMQP does not count them.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "print one JSON object", NULL},
            {0},
        },
    .run = run,
};
