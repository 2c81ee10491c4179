/* Loading from a file or a pipe, which is read between turns of the loop. */
#include <poll.h>

#include "reindex/loading.h"

#define RUN_BYTES ((size_t)256 << 10)

struct reading {
    struct load *load;
    struct json_reader *reader;
    struct list run; /* Read, and not yet fed. */
    int64_t count;
};

static void hand_over(struct reading *reading, bool last)
{
    pipeline_feed(reading->load->pipeline, &reading->run, last);
}

static void do_nothing(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

static bool await_input(void *context, int fd, struct error *error)
{
    struct reading *reading = context;
    bool good = true;
    while (good && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) <= 0) {
        struct event *readable =
            memory_require(event_new(reading->load->rebuild->loop, fd, EV_READ, do_nothing, NULL));
        event_add(readable, NULL);
        hand_over(reading, false);
        good = load_turn(reading->load, SECOND / 10, error);
        event_free(readable);
    }
    return good;
}

static enum json_read read_run(struct reading *reading, struct error *error)
{
    const struct feed *feed = &reading->load->source->feed;
    for (size_t bytes = 0; bytes < RUN_BYTES; reading->count++) {
        struct message *message;
        const enum json_read outcome = feed->next(feed->context, &message, error);
        if (outcome != JSON_READ_VALUE)
            return outcome;
        message->tag = json_reader_line(reading->reader);
        bytes += message_size(message);
        list_append(&reading->run, &message->link);
    }
    return JSON_READ_VALUE;
}

static bool feed_all(struct reading *reading, struct error *error)
{
    struct load *load = reading->load;
    for (enum json_read outcome = JSON_READ_VALUE; !pipeline_look(load->pipeline).at_end;) {
        const bool reads = outcome == JSON_READ_VALUE && pipeline_look(load->pipeline).hungry;
        if (reads && (outcome = read_run(reading, error)) == JSON_READ_FAILED)
            return false;
        if (reads)
            hand_over(reading, outcome == JSON_READ_END);
        if (load->rebuild->options->total == 0)
            load->entry.total = json_reader_estimate(reading->reader, reading->count);
        if (!load_turn(load, reads ? 0 : SECOND / 10, error))
            return false;
    }
    return true;
}

bool load_file(struct load *load, struct error *error)
{
    const struct feed *feed = &load->source->feed;
    struct reading reading = {.load = load};
    const struct json_reader_options options = {load->source->name, .forgiving = true,
                                                .await = await_input, &reading};
    list_init(&reading.run);
    const bool good =
        load_start_command(load, error) &&
        (load->source->kind == FROM_STDIN || load_await_command(load, error)) &&
        (reading.reader = feed->open(feed->context, options, error)) != NULL &&
        load_start_pipeline(load, (struct pipeline_options){.fed = true, .parking = PARK_IN_PLACE},
                            error) &&
        feed_all(&reading, error) && load_await_command(load, error);
    message_free_all(&reading.run);
    return good;
}
