#include "source/reading.h"

#include <assert.h>

#define RUN_BYTES ((size_t)256 << 10)

void reading_count(struct reading *reading)
{
    if (reading->pipeline == NULL)
        return;
    const struct pipeline_view view = pipeline_look(reading->pipeline);
    reading->counts.processed = (int64_t)stats_count_settled(view.stats);
    reading->counts.parked = (int64_t)stats_count_parked(view.stats);
    reading->counts.is_deleted = view.queue_deleted;
}

bool reading_turn(struct reading *reading, int64_t duration, struct error *error)
{
    const struct source_job *job = reading->job;
    struct source_counts *counts = &reading->counts;
    if (!runtime_turn(reading->runtime, duration, error))
        return false;
    if (!child_poll(&reading->command, error))
        return FAIL_IN(error, "COMMAND failed");
    const char *failure =
        reading->pipeline != NULL ? pipeline_look(reading->pipeline).failure : NULL;
    if (failure != NULL)
        return FAIL(error, "%s", failure);
    reading_count(reading);
    progress_show(&reading->progress, counts->processed + counts->by_others, counts->total);
    return job->on_turn == NULL || job->on_turn(job->context, counts, error);
}

bool reading_await_command(struct reading *reading, struct error *error)
{
    while (reading->command.pid != 0)
        if (!reading_turn(reading, SECOND / 50, error))
            return false;
    return true;
}

bool reading_run_command(struct reading *reading, struct error *error)
{
    const char *const *words = reading->source->command;
    const bool piped = reading->source->kind == FROM_STDIN;
    if (words != NULL && !child_start(&reading->command, words, piped, error))
        return FAIL_IN(error, "COMMAND failed");
    return piped || reading_await_command(reading, error);
}

struct subscription_terms reading_terms(const struct reading *reading)
{
    return (struct subscription_terms){.queue = reading->source->name,
                                       .prefetch = reading->model->prefetch,
                                       .max_wait = reading->model->batch.max_wait};
}

bool reading_start_pipeline(struct reading *reading, const struct subscription_terms *terms,
                            struct error *error)
{
    struct runtime *runtime = reading->runtime;
    struct pipeline_setup setup;
    assert(reading->pipeline == NULL);
    if (!runtime_set_up_pipeline(runtime, reading->model, reading->job->into, &setup, error))
        return false;
    if (reading->job->diversion != NULL) /* What another alias shows is not compared. */
        setup.target.names.count = 1;
    setup.target.diversion = reading->job->diversion;
    if (reading->model->mapping.copies)
        setup.target.provenance = PROVENANCE_COPIES;
    setup.target.max_rate = runtime->settings->defaults.max_rate;
    reading->pipeline =
        terms != NULL
            ? pipeline_from_queue(runtime->loop, &setup, &(struct queue_input){.terms = *terms},
                                  error)
            : pipeline_from_feed(runtime->loop, &setup,
                                 &(struct feed_input){.name = reading->source->name}, error);
    return reading->pipeline != NULL;
}

/* The source stands still until the pipeline has room, which bounds the memory. */
bool reading_hand_over(struct reading *reading, struct error *error)
{
    while (!pipeline_look(reading->pipeline).hungry)
        if (!reading_turn(reading, SECOND / 10, error))
            return false;
    pipeline_feed_messages(reading->pipeline, &reading->run);
    reading->run_bytes = 0;
    return reading_turn(reading, 0, error);
}

bool reading_feed(struct reading *reading, struct message *message, int64_t estimate,
                  struct error *error)
{
    if (reading->source->total == 0)
        reading->counts.total = estimate;
    list_append(&reading->run, &message->link);
    reading->run_bytes += message_size(message);
    return reading->run_bytes < RUN_BYTES || reading_hand_over(reading, error);
}

bool reading_end_feed(struct reading *reading, struct error *error)
{
    if (!reading_hand_over(reading, error))
        return false;
    pipeline_feed_end(reading->pipeline);
    while (!pipeline_look(reading->pipeline).at_end)
        if (!reading_turn(reading, SECOND / 10, error))
            return false;
    return true;
}

/* Silence counts only from the first call, after COMMAND, which may just have queued a job that
 * republishes. Nor does it count while messages are unacked: the broker may be waiting for acks. */
bool reading_is_idle(struct reading *reading)
{
    const struct pipeline_view view = pipeline_look(reading->pipeline);
    const int64_t now = clock_now();
    const bool busy = reading->busy_at == 0 || !view.subscribed || view.unacked > 0;
    if (busy)
        reading->busy_at = now;
    return !busy && now - LARGER(reading->busy_at, view.delivered_at) >= reading->source->idle;
}
