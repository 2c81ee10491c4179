#include "source/reading.h"

#include <assert.h>

void reading_count(struct reading *reading)
{
    if (reading->pipeline == NULL)
        return;
    const struct stats *stats = pipeline_look(reading->pipeline).stats;
    reading->counts.processed = (int64_t)stats_count_settled(stats);
    reading->counts.parked = (int64_t)stats_count_parked(stats);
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
    if (failure != NULL && job->diversion != NULL)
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

bool reading_start_pipeline(struct reading *reading, struct pipeline_options options,
                            struct error *error)
{
    assert(reading->pipeline == NULL);
    options.queue = &reading->queue;
    options.diversion = reading->job->diversion;
    reading->pipeline =
        runtime_start_pipeline(reading->runtime, options, reading->job->into, error);
    return reading->pipeline != NULL;
}

/* Silence counts only from the first call, after COMMAND, which may just have queued a job that
 * republishes. Nor does it count while messages are unacked: the broker may be waiting for acks. */
bool reading_is_idle(struct reading *reading)
{
    const struct pipeline_view view = pipeline_look(reading->pipeline);
    const int64_t now = clock_now();
    const bool busy = reading->busy_at == 0 || !view.subscribed || view.held > 0;
    if (busy)
        reading->busy_at = now;
    return !busy && now - LARGER(reading->busy_at, view.delivered_at) >= reading->source->idle;
}
