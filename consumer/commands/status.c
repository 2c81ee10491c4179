#include <inttypes.h>
#include <stdlib.h>

#include "admin/servers.h"
#include "check/check.h"
#include "commands/command.h"
#include "common/json/write.h"
#include "common/os/terminal.h"
#include "runtime/coverage.h"

struct journal_state {
    const char *name; /* NULL if there is none, or the engine does not answer. */
    bool is_up;
    struct error error;
    struct coverage coverage; /* Of all the queues, if it is up. */
};

static bool takes_any(const void *context, const struct queue_settings *queue)
{
    (void)context, (void)queue;
    return true;
}

static void look_at_journal(const struct settings *settings, struct sync_client *client,
                            struct journal_state *journal)
{
    struct runtime runtime = {.settings = settings, .connection_name = "bulkhop status"};
    journal->name = settings->sink.journal;
    if (journal->name == NULL || !check_try_journal(client, &journal->error) ||
        !runtime_open(&runtime, &journal->error))
        return;
    journal->is_up = coverage_find(&runtime, takes_any, NULL, &journal->coverage, &journal->error);
    runtime_close(&runtime);
}

static void write_journal_json(const struct journal_state *journal, struct buffer *out)
{
    json_write_raw_member(out, "journal", TEXT("{"));
    json_write_boolean_member(out, "up", journal->is_up);
    if (journal->is_up && journal->coverage.from != NEVER) {
        json_write_raw_member(out, "covered_since", TEXT("\""));
        clock_append_iso8601(out, journal->coverage.from);
        buffer_append_byte(out, '"');
    } else {
        json_write_raw_member(out, "covered_since", TEXT("null"));
    }
    if (!journal->is_up)
        json_write_string_member(out, "error", text_of(journal->error.text));
    buffer_append_byte(out, '}');
}

static void write_journal_line(const struct journal_state *journal, struct buffer *out)
{
    buffer_format(out, "\nThe journal %s is %s", journal->name, journal->is_up ? "up; " : "down: ");
    terminal_append_plain(
        out, text_of(journal->is_up ? journal->coverage.why.text : journal->error.text));
    buffer_append_byte(out, '\n');
}

static int64_t count_consumers(const struct queue_state *state)
{
    return state->counted ? (int64_t)state->consumers : -1;
}

static void write_problems(const struct check *check, struct buffer *out)
{
    json_write_raw_member(out, "problems", TEXT("["));
    for (struct text rest = buffer_text(&check->problems); rest.size > 0;) {
        json_write_separator(out);
        json_write_string(out, text_cut(&rest, '\0'));
    }
    buffer_append_byte(out, ']');
}

static void write_json(const struct check *check, const struct server_state *servers,
                       const struct journal_state *journal, struct buffer *out)
{
    const struct settings *settings = check->settings;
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
        if (check->problem_count > 0)
            write_problems(check, out);
        buffer_append_byte(out, '}');
    }
    if (journal->name != NULL)
        write_journal_json(journal, out);
    buffer_append(out, TEXT("}\n"));
}

static void write_cell(int64_t count, struct buffer *out)
{
    if (count >= 0)
        buffer_format(out, " %10" PRId64, count);
    else
        buffer_format(out, " %10s", "unknown");
}

static void write_table(const struct check *check, const struct server_state *servers,
                        const struct journal_state *journal, struct buffer *out)
{
    const struct settings *settings = check->settings;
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
    else if (servers->engine_answers && check->problem_count == 0)
        buffer_append(out, TEXT("\nThe engine answers\n"));
    for (struct text rest = buffer_text(&check->problems); rest.size > 0;)
        buffer_format(out, "\nWrites wait: %s\n", text_cut(&rest, '\0').data);
    if (journal->name != NULL)
        write_journal_line(journal, out);
}

static bool is_good(const struct check *check, const struct server_state *servers,
                    struct error *error)
{
    if (!servers->broker_answers)
        return FAIL(error, "%s", servers->broker_fault.text);
    if (servers->count_fault.text[0] != '\0')
        return FAIL(error, "%s", servers->count_fault.text);
    if (!servers->engine_answers && check->settings->sink.urls.count > 0)
        return FAIL(error, "%s", servers->engine_fault.text);
    return check->problem_count == 0 || FAIL(error, "%s", check->problems.data);
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct settings *settings = &invocation->settings;
    if (!invocation_load(invocation, NEED_BROKER | NEED_QUEUE, error))
        return EXIT_USAGE;
    struct server_links links = {
        .broker = {.settings = &settings->broker, .name = "bulkhop status"}};
    struct server_state *servers = servers_poll(settings, &links, true);
    struct check check = check_begin(settings);
    check.is_quiet = true;
    struct journal_state journal = {0};
    if (servers->engine_answers) {
        check_writes(&check, links.engine);
        look_at_journal(settings, links.engine, &journal);
    }
    servers_close(&links);

    struct buffer out = {0};
    if (servers->broker_answers && invocation_option(invocation, "json") != NULL)
        write_json(&check, servers, &journal, &out);
    else if (servers->broker_answers)
        write_table(&check, servers, &journal, &out);
    command_print(&out);

    const bool good = is_good(&check, servers, error);
    check_free(&check);
    free(servers);
    return good ? EXIT_DONE : EXIT_FAILED;
}

const struct command status_command = {
    .name = "status",
    .synopsis = "[--json] [OPTIONS]",
    .summary = "show each queue's depth, consumers and parked messages",
    .details =
        "Shows each queue's depth, consumers and parked messages. The depth leaves out a\n"
        "consumer's unacked messages: AMQP does not count them. If an engine is set, it shows\n"
        "the task backlog and the journal's state, and names each index that takes no writes,\n"
        "which also exits 1.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "print one JSON object", NULL},
            {0},
        },
    .run = run,
};
