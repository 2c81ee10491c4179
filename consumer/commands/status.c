#include <inttypes.h>
#include <stdlib.h>

#include "admin/survey.h"
#include "commands/command.h"
#include "common/json_write.h"

static void write_json(const struct settings *settings, const struct survey *survey,
                       struct buffer *out)
{
    buffer_append(out, TEXT("{\"queues\":["));
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_survey *queue = &survey->queues[i];
        json_write_separator(out);
        buffer_append_byte(out, '{');
        json_write_string_member(out, "name", text_of(settings->queues[i].name));
        json_write_boolean_member(out, "exists", queue->live.exists);
        json_write_integer_member(out, "depth", queue->live.ready);
        json_write_integer_member(out, "consumers", queue->live.consumers);
        json_write_integer_member(out, "parked", queue->dead.ready);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
    json_write_raw_member(out, "engine", settings->sink.urls.count > 0 ? TEXT("{") : TEXT("null"));
    if (settings->sink.urls.count > 0) {
        json_write_boolean_member(out, "answers", survey->engine_answers);
        json_write_count_member(out, "task_backlog", survey->task_backlog);
        buffer_append_byte(out, '}');
    }
    buffer_append(out, TEXT("}\n"));
}

static void write_table(const struct settings *settings, const struct survey *survey,
                        struct buffer *out)
{
    int width = (int)strlen("QUEUE");
    for (size_t i = 0; i < settings->queue_count; i++)
        width = LARGER(width, (int)strlen(settings->queues[i].name));
    buffer_format(out, "%-*s %10s %10s %10s\n", width, "QUEUE", "DEPTH", "CONSUMERS", "PARKED");
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_survey *queue = &survey->queues[i];
        buffer_format(out, "%-*s %10" PRIu32 " %10" PRIu32 " %10" PRIu32 "%s\n", width,
                      settings->queues[i].name, queue->live.ready, queue->live.consumers,
                      queue->dead.ready, queue->live.exists ? "" : "  (does not exist)");
    }
    if (survey->task_backlog >= 0)
        buffer_format(out, "\n%s has %" PRId64 " unfinished tasks\n",
                      engine_name(settings->sink.engine), survey->task_backlog);
    else if (survey->engine_answers)
        buffer_append(out, TEXT("\nThe engine answers\n"));
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct settings *settings = &invocation->settings;
    if (!invocation_load(invocation, NEED_BROKER | NEED_QUEUE, error))
        return EXIT_USAGE;
    struct link link = {&settings->broker, "bulkhop status", .publishes = false};
    struct survey *survey = survey_take(settings, &link);
    link_close(&link);

    struct buffer out = {0};
    if (survey->broker_answers && invocation_option(invocation, "json") != NULL)
        write_json(settings, survey, &out);
    else if (survey->broker_answers)
        write_table(settings, survey, &out);
    command_print(&out);

    const bool good =
        survey->broker_answers && (survey->engine_answers || settings->sink.urls.count == 0);
    *error = survey->broker_answers ? survey->engine_fault : survey->broker_fault;
    free(survey);
    return good ? EXIT_DONE : EXIT_FAILED;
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
