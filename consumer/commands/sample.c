#include <signal.h>
#include <stdlib.h>

#include "broker/consume/tap.h"
#include "commands/command.h"
#include "common/os/clock.h"
#include "common/os/loop.h"
#include "common/os/printer.h"
#include "common/os/terminal.h"
#include "source/input.h"

#define DEFAULT_COUNT 100
#define DEFAULT_TIMEOUT (60 * SECOND)
#define PRINT_BYTES ((size_t)64 << 10)

struct sampling {
    const struct queue_settings *queue;
    size_t wanted, count;
    int64_t deadline;
    struct tap tap;
    struct event *signals[2];
    struct buffer lines;
    struct printer printer; /* The tap must keep up the heartbeats. */
};

static bool print_lines(struct sampling *sampling, struct error *error)
{
    terminal_escape_json(&sampling->lines);
    const bool good = printer_add(&sampling->printer, buffer_text(&sampling->lines), error);
    sampling->lines.size = 0;
    return good;
}

static bool is_stopped(const struct sampling *sampling)
{
    return loop_has_had_signal(sampling->signals[0]) || loop_has_had_signal(sampling->signals[1]);
}

static bool copy(struct sampling *sampling, struct error *error)
{
    bool good = true;
    while (good && sampling->count < sampling->wanted && clock_now() < sampling->deadline &&
           !is_stopped(sampling)) {
        struct message *message;
        good = tap_next(&sampling->tap, &message, error);
        const bool is_idle = message == NULL;
        if (!is_idle && message_header(message, MARKER_HEADER).size == 0) {
            envelope_write(&sampling->lines, message);
            sampling->count++;
        }
        free(message);
        if (good && (is_idle || sampling->lines.size >= PRINT_BYTES))
            good = print_lines(sampling, error);
        if (good && is_idle)
            link_wait(&sampling->tap.link, WAIT_BRIEFLY, -1);
    }
    return good;
}

static bool explain_silence(const struct sampling *sampling, struct error *error)
{
    const char *exchange = sampling->queue->exchange;
    return is_stopped(sampling)
               ? FAIL(error, "stopped by a signal before any message came from %s", exchange)
               : FAIL(error,
                      "no message came from %s in time; only what is published meanwhile is "
                      "copied, so give a longer --timeout, or check queue.bindings",
                      exchange);
}

/* The loop never turns. It only notes a signal, so that the output ends with a whole line. */
static bool copy_until_signal(struct sampling *sampling, const struct log *log, struct error *error)
{
    struct event_base *loop = loop_create();
    for (size_t i = 0; i < COUNT_OF(sampling->signals); i++) {
        sampling->signals[i] =
            memory_require(evsignal_new(loop, i == 0 ? SIGINT : SIGTERM, loop_do_nothing, NULL));
        loop_add_signal_once(sampling->signals[i]);
    }
    LOG(log, LOG_INFO, "sampling", FIELD_STRING("exchange", sampling->queue->exchange),
        FIELD_STRING("queue", sampling->tap.name.text));
    const bool good =
        copy(sampling, error) && (sampling->count > 0 || explain_silence(sampling, error));
    for (size_t i = 0; i < COUNT_OF(sampling->signals); i++)
        event_free(sampling->signals[i]);
    event_base_free(loop);
    return good;
}

static bool sample(struct sampling *sampling, const struct settings *settings, int64_t timeout,
                   struct error *error)
{
    struct error later;
    sampling->tap.link = (struct link){.settings = &settings->broker, .name = "bulkhop sample"};
    bool good = tap_open(&sampling->tap, sampling->queue, error);
    sampling->deadline = clock_now() + timeout;
    good = good && copy_until_signal(sampling, &settings->log, error);
    good &= print_lines(sampling, good ? error : &later);
    tap_close(&sampling->tap);
    good &= printer_finish(&sampling->printer, good ? error : &later);
    buffer_free(&sampling->lines);
    if (good)
        LOG(&settings->log, LOG_INFO,
            sampling->count < sampling->wanted ? "sampled fewer than --count" : "sampled",
            FIELD_NUMBER("messages", sampling->count));
    return good;
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct sampling sampling = {.wanted = DEFAULT_COUNT};
    int64_t timeout = DEFAULT_TIMEOUT;
    if (!invocation_count(invocation, "count", &sampling.wanted, error) ||
        !invocation_duration(invocation, "timeout", "60s", &timeout, error) ||
        !invocation_load(invocation, NEED_BROKER, error) ||
        (sampling.queue = invocation_only_queue(invocation, error)) == NULL)
        return EXIT_USAGE;
    if (sampling.queue->exchange == NULL) {
        error_set(error, "queue.exchange is not set: give --exchange NAME, or a settings file with "
                         "-c. What is published straight to a queue cannot be copied");
        return EXIT_USAGE;
    }
    return sample(&sampling, &invocation->settings, timeout, error) ? EXIT_DONE : EXIT_FAILED;
}

const struct command sample_command = {
    .name = "sample",
    .synopsis = "[--count 100] [--timeout 60s] [OPTIONS]",
    .summary = "copy live messages from an exchange",
    .details =
        "Prints the messages that the exchange routes from now on, as the lines that\n"
        "'preview --envelope' and 'check --sample' read. It gets them through a queue of its own,\n"
        "and takes none from the live queue. It needs no mapping and no engine.\n"
        "It ends at the count, the timeout or Ctrl-C, and exits 1 if no message came.",
    .options =
        (const struct option_spec[]){
            {"exchange", "NAME", "the exchange, in place of the queue's", "queue.exchange"},
            {"bindings", "KEYS", "binding keys, with commas between (default #)", "queue.bindings"},
            {"count", "N", "stop after this many messages (default 100)", NULL},
            {"timeout", "DURATION", "stop after this long (default 60s)", NULL},
            {0},
        },
    .run = run,
};
