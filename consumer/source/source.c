#include "source/source.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/base/instant.h"
#include "settings/writes.h"
#include "source/reading.h"

/* Leaves room for the name of its dead-letter queue. */
#define MAX_NAME 250

static bool parse_start(struct text written, struct stream_start *start, struct error *error)
{
    struct instant instant;
    if (text_to_integer(written, &start->value) && start->value >= 0)
        return true;
    if (text_starts_with(written, "-") || !instant_parse(written, &instant) || instant.seconds < 0)
        return FAIL(
            error,
            "expected an offset or a time such as 2026-01-05T10:00:00Z after the @, not \"%.*s\"",
            TEXT_ARGS(written));
    *start = (struct stream_start){.kind = STREAM_AT_TIME, .value = instant.seconds};
    return true;
}

bool source_parse(const char *written, struct arena *arena, struct source_spec *source,
                  struct error *error)
{
    struct text name = text_of(written);
    source->written = source->name = written;
    source->kind = text_is(name, "-")                  ? FROM_STDIN
                   : text_starts_with(name, "queue:")  ? FROM_QUEUE
                   : text_starts_with(name, "stream:") ? FROM_STREAM
                   : text_starts_with(name, "index:")  ? FROM_INDEX
                                                       : FROM_FILE;
    if (source->kind == FROM_FILE || source->kind == FROM_STDIN)
        return name.size > 0 ||
               FAIL(error, "expected FILE, -, queue:NAME, stream:NAME or index:NAME");
    text_cut(&name, ':');
    const char *at = source->kind == FROM_STREAM ? strrchr(written, '@') : NULL;
    if (at != NULL)
        name.size = (size_t)(at - name.data);
    source->name = arena_string(arena, name);
    if (name.size == 0 || (name.size > MAX_NAME && source->kind != FROM_INDEX))
        return FAIL(error, "expected a name of 1 to %d bytes after the colon", MAX_NAME);
    return at == NULL || parse_start(text_of(at + 1), &source->start, error);
}

const struct queue_settings *source_choose_model(const struct runtime *runtime,
                                                 const struct source_spec *source)
{
    const struct settings *settings = runtime->settings;
    const struct queue_settings *model = &settings->defaults;
    for (size_t i = settings->queue_count; i-- > 0;) {
        const struct queue_settings *queue = &settings->queues[i];
        if (text_is(text_of(source->mapped_like), queue->group))
            return queue;
        if (writes_may_reach(queue, &settings->sink, runtime->index) &&
            (queue->lane == LANE_LIVE || model->lane != LANE_LIVE || model == &settings->defaults))
            model = queue;
    }
    return model;
}

static bool check_form(const struct source_job *job, struct error *error)
{
    const struct source_spec *source = &job->options->source;
    if (source->kind == FROM_QUEUE)
        return source_check_queue(job, error);
    if (source->kind == FROM_INDEX)
        return source_check_index(job, error);
    if (source->command != NULL || source->kind == FROM_STDIN)
        return true; /* COMMAND may have yet to make the file or the stream. */
    if (source->kind == FROM_STREAM)
        return source_check_stream(job, error);
    return access(source->name, R_OK) == 0 || FAIL_SYSTEM(error, "cannot open %s", source->name);
}

bool source_check(const struct source_job *job, struct error *error)
{
    return check_form(job, error) &&
           (job->options->source.command != NULL || source_check_age(job, error)) &&
           source_check_span(job, error);
}

bool source_is_old(struct runtime *runtime, const struct source_spec *source, bool *old,
                   struct error *error)
{
    struct queue_state state = {0};
    if (source->kind == FROM_QUEUE && !runtime_look_at_queue(runtime, source->name, &state, error))
        return false;
    *old = state.ready > 0 || (source->kind == FROM_FILE && source->command == NULL);
    return true;
}

/* The workers on a queue share its total, so none of them can check that alone. */
static bool check_total(const struct reading *reading, struct error *error)
{
    const struct source_spec *source = reading->source;
    return (source->kind == FROM_QUEUE && reading->job->has_workers != NULL) ||
           reading->counts.processed >= source->total ||
           FAIL(error, "the source gave %" PRId64 " messages, short of --total %" PRId64,
                reading->counts.processed, source->total);
}

bool source_read(const struct source_job *job, struct source_counts *counts, struct error *error)
{
    struct runtime *runtime = job->runtime;
    const struct source_spec *source = &job->options->source;
    struct reading reading = {
        .job = job,
        .runtime = runtime,
        .source = source,
        .model = source_choose_model(runtime, source),
        .counts.total = source->total,
    };
    list_init(&reading.run);
    progress_begin(&reading.progress, &runtime->log,
                   job->diversion != NULL ? "reading" : "loading");
    const bool good = source->kind == FROM_QUEUE    ? source_read_queue(&reading, error)
                      : source->kind == FROM_STREAM ? source_read_stream(&reading, error)
                      : source->kind == FROM_INDEX  ? source_read_index(&reading, error)
                                                    : source_read_file(&reading, error);
    progress_end(&reading.progress);
    message_free_all(&reading.run);
    child_stop(&reading.command);
    reading_count(&reading);
    if (reading.pipeline != NULL)
        runtime_end_pipeline(runtime, reading.pipeline);
    *counts = reading.counts;
    return good && check_total(&reading, error);
}
