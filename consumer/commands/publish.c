#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "broker/consume/route.h"
#include "broker/publish/parked.h"
#include "broker/publish/publisher.h"
#include "broker/topology/topology.h"
#include "commands/destination.h"
#include "commands/options.h"
#include "common/os/child.h"
#include "common/os/clock.h"
#include "common/os/progress.h"

#define PAUSE (100 * MILLISECOND)
/* Time lost to sleeping too long, or to confirms, is made up for, but no more than this. */
#define BURST (100 * MILLISECOND)

struct publication {
    const struct settings *settings;
    const char *exchange; /* NULL: straight to the one queue. */
    struct publisher publisher;
    struct input *input;
    const struct queue_settings **queues; /* Those that the messages go to. Their depths add up. */
    size_t queue_count;
    size_t rate, max_depth; /* 0 for no limit. */
    int64_t priority;       /* -1 for none. */
    size_t allowance;       /* Messages until the next look at the queues. */
    int64_t next_at;        /* When the rate lets the next message go. */
    struct progress progress;
    size_t confirmed;

    const char *path;
    const char *const *words; /* Of COMMAND; or NULL. */
    struct child command;
    struct destination destination;
    int64_t as_of; /* 0 while the messages have no date. */
    int64_t wait_timeout;
    bool allows_gaps;
};

/* Declares as `run` would, so that either command may go first. */
static bool ensure_queue(struct publication *publication, const struct queue_settings *queue,
                         struct error *error)
{
    struct link *link = &publication->publisher.link;
    struct queue_state state;
    if (!topology_look(link, queue->name, &state, error))
        return false;
    if (state.exists && publication->exchange == NULL)
        return true;
    if (!state.exists && link->settings->declare)
        LOG(&publication->settings->log, LOG_INFO, "declaring", FIELD_STRING("queue", queue->name));
    return live_queue_prepare(link, queue, true, &state, error);
}

static bool confirm(void *context, struct error *error)
{
    struct publication *publication = context;
    struct publisher *publisher = &publication->publisher;
    const bool all = publisher_poll(publisher, error) && publisher_confirm(publisher, error);
    for (size_t i = 0; i < publisher->confirms.size; i++)
        publication->confirmed += publisher_confirmed(publisher, i);
    publisher_begin_group(publisher);
    return all;
}

static bool await_command(struct publication *publication, struct error *error)
{
    while (child_poll(&publication->command, error)) {
        if (publication->command.pid == 0)
            return true;
        if (!confirm(publication, error))
            return false;
        clock_sleep(PAUSE / 10);
    }
    return FAIL_IN(error, "COMMAND failed");
}

/* While a pipe is silent, what has been sent is confirmed, which also keeps up the heartbeats. If
 * COMMAND fails, its last line may be cut short, so the end of its output waits for its status. */
static bool await_input(void *publication, int fd, struct error *error)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    while (poll(&input, 1, 500) == 0)
        if (!confirm(publication, error))
            return false;
    return input.revents != POLLHUP || await_command(publication, error);
}

/* Sent straight to a queue, a message carries its route in headers, as a replayed one does. */
static void keep_route(const struct message *message, const char *name, const char *header,
                       struct buffer *attributes)
{
    const struct attribute route = message_attribute(message, ATTRIBUTE_ROUTE, text_of(name));
    if (route.type != JSON_ABSENT)
        attribute_append_string(attributes, ATTRIBUTE_HEADER, header, route.value);
}

/* The broker's record of an earlier route would overrule the one that the message now takes. */
static void copy_attributes(const struct message *message, struct buffer *attributes)
{
    struct text rest = message_attributes(message);
    for (struct attribute at; attribute_next(&rest, &at);)
        if (at.kind != ATTRIBUTE_HEADER || !text_is(at.name, DEATHS_HEADER))
            attribute_append(attributes, at);
}

static bool send_message(struct publication *publication, const struct message *message,
                         struct error *error)
{
    const bool direct = publication->exchange == NULL;
    const struct text key = message_route(message, "routing_key");
    if (key.size > UINT8_MAX)
        return FAIL(error, "line %zu: the routing key is longer than 255 bytes",
                    json_reader_line(publication->input->reader));
    struct buffer attributes = {0};
    const uint8_t priority = (uint8_t)publication->priority;
    copy_attributes(message, &attributes);
    if (publication->as_of != 0 && !origin_has_headers(message))
        origin_append_date(&attributes, AS_OF_HEADER, publication->as_of);
    if (direct) {
        keep_route(message, "exchange", PARKED_EXCHANGE, &attributes);
        keep_route(message, "routing_key", PARKED_ROUTING_KEY, &attributes);
    }
    const struct outgoing outgoing = {
        .exchange = direct ? "" : publication->exchange,
        .routing_key = direct ? text_of(publication->settings->queues[0].name) : key,
        .body = message_body(message),
        .attributes = buffer_text(&attributes),
        .priority = publication->priority >= 0 ? &priority : NULL,
    };
    const bool sent = publisher_send(&publication->publisher, &outgoing, error);
    buffer_free(&attributes);
    return sent;
}

/* Sets the allowance, unless the queues are too deep. */
static bool look_at_depth(struct publication *publication, struct error *error)
{
    const size_t most = publication->max_depth;
    size_t depth = 0;
    for (size_t i = 0; i < publication->queue_count; i++) {
        struct queue_state state;
        if (!count_queue(&publication->publisher.link, publication->queues[i]->name, &state, error))
            return false;
        if (state.hidden)
            return FAIL_IN(error, "--max-depth needs the right to look at the queue");
        depth += state.ready;
    }
    if (depth <= most)
        publication->allowance = most - depth + most / 10 + 1;
    return publisher_open(&publication->publisher, error); /* A count may have connected anew. */
}

/* Returns once --max-depth and --rate let one more message go. A queue counts only confirmed
 * messages, so a confirm precedes each look. */
static bool await_turn(struct publication *publication, int64_t sent, struct error *error)
{
    int64_t now;
    for (;;) {
        progress_show(&publication->progress, sent,
                      json_reader_estimate(publication->input->reader, sent + 1));
        const bool looks = publication->allowance == 0;
        if (((looks || publisher_group_is_full(&publication->publisher)) &&
             !confirm(publication, error)) ||
            (looks && !look_at_depth(publication, error)))
            return false;
        now = clock_now();
        if (publication->allowance > 0 && publication->next_at <= now + PAUSE)
            break;
        clock_sleep(PAUSE);
        if (!publisher_poll(&publication->publisher, error))
            return false;
    }
    const int64_t rate = (int64_t)publication->rate, due_at = publication->next_at;
    clock_sleep(due_at - now);
    publication->allowance--;
    if (rate > 0)
        publication->next_at =
            (due_at > 0 ? LARGER(due_at, now - BURST) : now) + (SECOND + rate / 2) / rate;
    return true;
}

static bool send_all(struct publication *publication, struct error *error)
{
    struct message *message;
    enum json_read outcome;
    for (int64_t sent = 0;
         (outcome = input_next(publication->input, &message, error)) == JSON_READ_VALUE; sent++) {
        const bool good =
            await_turn(publication, sent, error) && send_message(publication, message, error);
        free(message);
        if (!good)
            return false;
    }
    return outcome == JSON_READ_END && await_command(publication, error);
}

static bool ensure_queues(struct publication *publication, struct error *error)
{
    bool good = publisher_open(&publication->publisher, error);
    for (size_t i = 0; good && i < publication->queue_count; i++)
        good = ensure_queue(publication, publication->queues[i], error);
    return good;
}

static bool relies_on_date(const struct publication *publication)
{
    return publication->as_of != 0 && !publication->allows_gaps &&
           destination_needs_dates(&publication->destination);
}

static bool check_coverage(const struct publication *publication, struct error *error)
{
    const struct destination *destination = &publication->destination;
    struct coverage coverage;
    if (!relies_on_date(publication))
        return true;
    return destination_find_coverage(destination, &coverage, error) &&
           (coverage_has(&coverage, publication->as_of) ||
            FAIL(error,
                 "nothing was published, since a message could undo a change that the journal "
                 "lacks: %s. Mend that or export again, or give --allow-gaps",
                 coverage.why.text));
}

/* The publisher could not keep up its heartbeats meanwhile, so it is closed. */
static bool fix_date(struct publication *publication, struct error *error)
{
    const struct destination *destination = &publication->destination;
    if (publication->as_of == 0 &&
        (publication->words == NULL || destination_ignores_dates(destination)))
        return true;
    publisher_close(&publication->publisher);
    return (publication->as_of != 0 ||
            destination_wait_for_date(destination, publication->wait_timeout, &publication->as_of,
                                      error)) &&
           check_coverage(publication, error) && publisher_open(&publication->publisher, error);
}

static bool open_input(struct publication *publication, struct error *error)
{
    const struct json_reader_options options = {
        .path = publication->path, .await = await_input, .context = publication};
    return input_open(publication->input, options, error);
}

/* A file is opened once COMMAND has ended. */
static bool start_command(struct publication *publication, struct error *error)
{
    const bool piped = strcmp(publication->path, "-") == 0;
    return (child_start(&publication->command, publication->words, piped, error) ||
            FAIL_IN(error, "COMMAND failed")) &&
           (piped || await_command(publication, error)) && open_input(publication, error);
}

static bool publish(struct publication *publication, struct error *error)
{
    const bool has_command = publication->words != NULL;
    if ((!has_command && !open_input(publication, error)) || !ensure_queues(publication, error) ||
        !fix_date(publication, error) || (has_command && !start_command(publication, error)) ||
        (relies_on_date(publication) &&
         !input_check_date(publication->path, publication->as_of, error)))
        return false;
    struct error later;
    publication->allowance = publication->max_depth > 0 ? 0 : SIZE_MAX;
    progress_begin(&publication->progress, &publication->settings->log, "publishing");
    const bool sent = send_all(publication, error);
    progress_end(&publication->progress);
    const bool confirmed = confirm(publication, sent ? error : &later);
    printf("published %zu message%s\n", publication->confirmed,
           publication->confirmed == 1 ? "" : "s");
    return sent && confirmed;
}

static bool read_queues(struct publication *publication, struct invocation *invocation,
                        struct error *error)
{
    const struct settings *settings = publication->settings;
    const char *exchange = publication->exchange;
    if (exchange == NULL ? settings->queue_count != 1 : strlen(exchange) > UINT8_MAX)
        return FAIL(error,
                    "say where to: give one --queue NAME that has no shards, or --exchange NAME");

    /* A lone queue that names no exchange has been bound by someone else. */
    publication->queues =
        arena_alloc(&invocation->arena, settings->queue_count, sizeof(struct queue_settings *));
    for (size_t i = 0; i < settings->queue_count; i++)
        if (exchange == NULL || text_is(text_of(settings->queues[i].exchange), exchange) ||
            (publication->max_depth > 0 && settings->queue_count == 1))
            publication->queues[publication->queue_count++] = &settings->queues[i];
    return publication->max_depth == 0 || publication->queue_count > 0 ||
           FAIL(error, "--max-depth needs a queue to watch: give --queue NAME");
}

static bool read_operands(struct publication *publication, const struct invocation *invocation,
                          struct error *error)
{
    const size_t files = invocation->operand_count - invocation->trailing_count;
    publication->path = files > 0 ? invocation->operands[0] : "-";
    publication->words = invocation->trailing_count > 0 ? invocation->operands + files : NULL;
    return files <= 1 || FAIL(error, "too many arguments; a COMMAND goes after --");
}

static bool goes_only_to_lanes(const struct publication *publication)
{
    for (size_t i = 0; i < publication->queue_count; i++)
        if (publication->queues[i]->lane != LANE_BACKGROUND)
            return false;
    return publication->queue_count > 0;
}

/* A lane would date the messages by their arrival, which is too late for what was read before. */
static bool read_date(struct publication *publication, const struct invocation *invocation,
                      struct error *error)
{
    struct destination *destination = &publication->destination;
    publication->allows_gaps = invocation_option(invocation, "allow-gaps") != NULL;
    if (!options_read_as_of(invocation, &publication->as_of, error) ||
        !invocation_duration(invocation, "wait-timeout", "5s", &publication->wait_timeout, error))
        return false;
    const bool is_dated = publication->as_of != 0 || publication->words != NULL;
    if (!is_dated && !goes_only_to_lanes(publication))
        return true;
    if (!destination_load(destination, invocation, "", error))
        return false;
    destination_choose(destination, publication->queues, publication->queue_count);
    return is_dated || destination_ignores_dates(destination) ||
           !destination_needs_dates(destination) ||
           FAIL(error,
                "%s is a background lane without versions, so a message could undo a newer change; "
                "say when the export began with --as-of TIME, or run it here with -- COMMAND",
                publication->queues[0]->group);
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct settings *settings = &invocation->settings;
    struct publication publication = {
        .settings = settings,
        .exchange = invocation_option(invocation, "exchange"),
        .priority = -1,
        .wait_timeout = DEFAULT_WAIT_TIMEOUT,
        .publisher = {.link = {.settings = &settings->broker,
                               .name = "bulkhop publish",
                               .publishes = true},
                      .log = &settings->log},
    };
    enum exit_status status = EXIT_USAGE;
    if (read_operands(&publication, invocation, error) &&
        invocation_count(invocation, "rate", &publication.rate, error) &&
        invocation_count(invocation, "max-depth", &publication.max_depth, error) &&
        invocation_number(invocation, "priority", UINT8_MAX, &publication.priority, error) &&
        invocation_load(invocation, NEED_BROKER, error) &&
        read_queues(&publication, invocation, error) &&
        read_date(&publication, invocation, error) &&
        (publication.input = options_read_input(invocation, error)) != NULL) {
        status = publish(&publication, error) ? EXIT_DONE : EXIT_FAILED;
        child_stop(&publication.command);
        publisher_close(&publication.publisher);
        if (publication.input->reader != NULL)
            json_reader_close(publication.input->reader);
    }
    destination_free(&publication.destination);
    return status;
}

const struct command publish_command = {
    .name = "publish",
    .synopsis = "[FILE|-] (--queue NAME | --exchange NAME) [OPTIONS] [-- COMMAND...]",
    .summary = "publish JSON lines, or a JSON array, as messages",
    .details =
        "Publishes each line of FILE, or each element of its array, as a persistent message, and\n"
        "waits for the broker's confirms. Without FILE it reads standard input. It stops at the\n"
        "first value that is not JSON, and says how many went before it.\n\n"
        "A republish needs a date, so that it undoes no later change. Give --as-of, or a COMMAND\n"
        "that prints the export: it starts once the live queues are settled, and its start is the\n"
        "date. If the journal may lack a change since then, nothing is sent without a version.",
    .options =
        (const struct option_spec[]){
            {"exchange", "NAME", "publish to this exchange, not straight to the queue", NULL},
            {"rate", "N", "at most this many messages a second", NULL},
            {"max-depth", "N", "pause while the queue has more than this many", NULL},
            {"priority", "N", "the priority that the queue's other publishers give", NULL},
            {"as-of", "TIME", "when the export began: an ISO time, an age like 2h, or now", NULL},
            {"allow-gaps", NULL, "publish even if the journal may lack a change since then", NULL},
            {"wait-timeout", "DURATION", "how long COMMAND waits for the live queues (10m)", NULL},
            INPUT_OPTIONS,
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
};
