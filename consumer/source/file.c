/* A file or a pipe as the source. It is read between turns of the loop. */
#include <poll.h>

#include "common/os/loop.h"
#include "source/reading.h"

/* What has been read is written meanwhile, as the pipe may stay silent for long. */
static bool await_input(void *context, int fd, struct error *error)
{
    struct reading *reading = context;
    bool good = true;
    while (good && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) <= 0) {
        struct event *readable =
            memory_require(event_new(reading->runtime->loop, fd, EV_READ, loop_do_nothing, NULL));
        event_add(readable, NULL);
        good = reading->run_bytes > 0 ? reading_hand_over(reading, error)
                                      : reading_turn(reading, SECOND / 10, error);
        event_free(readable);
    }
    return good;
}

static bool feed_all(struct reading *reading, struct input *input, struct error *error)
{
    struct message *message;
    enum json_read outcome;
    for (int64_t count = 1; (outcome = input_next(input, &message, error)) == JSON_READ_VALUE;
         count++) {
        message->tag = json_reader_line(input->reader);
        if (!reading_feed(reading, message, json_reader_estimate(input->reader, count), error))
            return false;
    }
    return outcome == JSON_READ_END && reading_end_feed(reading, error);
}

bool source_read_file(struct reading *reading, struct error *error)
{
    struct input *input = reading->source->input;
    const struct json_reader_options options = {
        .path = reading->source->name, .forgiving = true, .await = await_input, .context = reading};
    if (!reading_run_command(reading, error) ||
        (reading->source->command != NULL && !source_check_age(reading->job, error)) ||
        !input_open(input, options, error))
        return false;
    const bool good = reading_start_pipeline(reading, NULL, error) &&
                      feed_all(reading, input, error) && reading_await_command(reading, error);
    json_reader_close(input->reader);
    return good;
}
