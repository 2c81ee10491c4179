/* A source has a time, and a change since then wins over it. */
#include "live/wait.h"
#include "runtime/coverage.h"
#include "source/reading.h"

static const char *find_path(const struct source_spec *source)
{
    return source->kind == FROM_FILE                               ? source->name
           : source->kind == FROM_STDIN && source->command == NULL ? "-"
                                                                   : NULL;
}

/* What COMMAND writes at once may look a little older, by the clock of a file server. */
bool source_is_undated(const struct source_job *job)
{
    const struct source_spec *source = &job->options->source;
    const char *path = find_path(source);
    return job->options->as_of == 0 && path != NULL &&
           input_is_older(path, job->began_at - (source->command != NULL ? CLOCK_SKEW : 0));
}

bool source_check_age(const struct source_job *job, struct error *error)
{
    struct runtime *runtime = job->runtime;
    const struct source_spec *source = &job->options->source;
    struct index_look look;
    int64_t count = 0;
    if (!job->is_live || job->only_compares)
        return true;
    if (!source_is_undated(job))
        return job->options->allow_gaps || find_path(source) == NULL ||
               input_check_date(find_path(source), job->options->as_of, error);
    if (!runtime_look_at_index(runtime, runtime->index, &look, error) ||
        (look.exists && !runtime_count_index(runtime, runtime->index, &count, error)))
        return false;
    return count == 0 ||
           FAIL(error,
                "%s was last written before this run began, so it would undo the changes since. "
                "Give --as-of TIME, when its export began; or export %s",
                source->kind == FROM_FILE ? source->name : "the file on standard input",
                source->command != NULL ? "to that file in COMMAND"
                                        : "in a COMMAND, as with --from - -- ./export");
}

bool source_check_span(const struct source_job *job, struct error *error)
{
    const struct source_options *options = job->options;
    struct coverage coverage;
    if (options->as_of == 0 || options->allow_gaps)
        return true;
    if (!coverage_find(job->runtime, NULL, NULL, &coverage, error))
        return false;
    if (!job->only_compares)
        coverage_confirm(job->runtime, &coverage);
    return coverage_has(&coverage, options->as_of) ||
           FAIL(error,
                "not every change since --as-of is known: %s. Export again, in a COMMAND; or give "
                "--allow-gaps, and the unknown changes may be undone",
                coverage.why.text);
}

/* A rebuild needs no consumer, nor one that can answer a marker. What such a queue has left only
 * counts as newer than the source. */
static bool can_answer(const void *context, const struct queue_settings *queue)
{
    struct runtime *runtime = ((const struct source_job *)context)->runtime;
    struct queue_state state;
    struct error ignored;
    return queue->lane == LANE_LIVE && queue->ordered && runtime_is_fed_by(runtime, queue) &&
           runtime_look_at_queue(runtime, queue->name, &state, &ignored) &&
           (state.consumers == 1 || state.hidden);
}

/* A change from just before the run may be from after its start, by another clock. A write gives
 * way to that doubt, but a comparison should not hide a difference for it. */
static int64_t find_start(const struct source_job *job)
{
    return job->began_at + (job->only_compares ? CLOCK_SKEW : 0);
}

bool source_find_time(const struct source_job *job, int64_t *time, struct error *error)
{
    struct runtime *runtime = job->runtime;
    const struct source_options *options = job->options;
    if (options->as_of != 0 || options->source.command == NULL) {
        *time = options->as_of != 0 ? options->as_of : find_start(job);
        return true;
    }
    *time = clock_wall();
    return !job->is_live || runtime->settings->sink.journal == NULL ||
           !runtime_has_broker(runtime) ||
           wait_for_date(runtime, can_answer, job, options->wait_timeout, time, error) ||
           FAIL_IN(error,
                   "COMMAND starts only once the index has what was queued (--wait-timeout)");
}
