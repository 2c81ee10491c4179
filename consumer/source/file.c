/* A file or a pipe as the source. It is read between turns of the loop. */
#include <poll.h>

#include "source/reading.h"

struct file {
    struct reading *reading;
    struct json_reader *reader;
    struct list run; /* Read, and not yet fed. */
    int64_t count;
};

static void do_nothing(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

static bool await_input(void *context, int fd, struct error *error)
{
    struct file *file = context;
    bool good = true;
    while (good && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) <= 0) {
        struct event *readable =
            memory_require(event_new(file->reading->runtime->loop, fd, EV_READ, do_nothing, NULL));
        event_add(readable, NULL);
        pipeline_feed_messages(file->reading->pipeline, &file->run);
        good = reading_turn(file->reading, SECOND / 10, error);
        event_free(readable);
    }
    return good;
}

static enum json_read read_run(struct file *file, struct error *error)
{
    const struct feed *feed = &file->reading->source->feed;
    for (size_t bytes = 0; bytes < RUN_BYTES; file->count++) {
        struct message *message;
        const enum json_read outcome = feed->next(feed->context, &message, error);
        if (outcome != JSON_READ_VALUE)
            return outcome;
        message->tag = json_reader_line(file->reader);
        bytes += message_size(message);
        list_append(&file->run, &message->link);
    }
    return JSON_READ_VALUE;
}

static bool feed_all(struct file *file, struct error *error)
{
    struct reading *reading = file->reading;
    for (enum json_read outcome = JSON_READ_VALUE; !pipeline_look(reading->pipeline).at_end;) {
        const bool reads = outcome == JSON_READ_VALUE && pipeline_look(reading->pipeline).hungry;
        if (reads && (outcome = read_run(file, error)) == JSON_READ_FAILED)
            return false;
        if (reads)
            pipeline_feed_messages(reading->pipeline, &file->run);
        if (reads && outcome == JSON_READ_END)
            pipeline_feed_end(reading->pipeline);
        if (reading->source->total == 0)
            reading->counts.total = json_reader_estimate(file->reader, file->count);
        if (!reading_turn(reading, reads ? 0 : SECOND / 10, error))
            return false;
    }
    return true;
}

bool source_read_file(struct reading *reading, struct error *error)
{
    const struct feed *feed = &reading->source->feed;
    struct file file = {.reading = reading};
    const struct json_reader_options options = {
        .path = reading->source->name, .forgiving = true, .await = await_input, .context = &file};
    list_init(&file.run);
    const bool good = reading_run_command(reading, error) &&
                      (file.reader = feed->open(feed->context, options, error)) != NULL &&
                      reading_start_pipeline(reading, NULL, error) && feed_all(&file, error) &&
                      reading_await_command(reading, error);
    message_free_all(&file.run);
    return good;
}
