/* The order of the steps. A change is either published before the catch-up queues are bound, and
 * then both the source and the index have it, or it is known from those queues. A source
 * that is older than the run lacks some of the former, and those are known from the journal. */
#include "verify/verify.h"

#include <inttypes.h>

#include "live/wait.h"
#include "verify/steps.h"

static bool take_operation(void *context, const struct operation *operation, struct error *error)
{
    struct verification *verification = context;
    return (operation->kind == OPERATION_DELETE ||
            guards_pass_pipeline(verification, operation->pipeline, error)) &&
           changes_check(&verification->changes, error) &&
           expected_add(&verification->expected, operation, error);
}

/* The id depends only on the index, so a second run finds the catch-up queues of a killed one. */
static bool find_live(struct verification *verification, struct error *error)
{
    struct runtime *runtime = verification->runtime;
    const uint64_t hash = text_hash(text_of(runtime->index), 0);
    verification->live =
        (struct live){.runtime = runtime,
                      .id = arena_format(&runtime->arena, "verify-%014" PRIx64, hash >> 8),
                      .is_watched = true};
    return verification->options->shared.no_live ||
           live_find(runtime, &verification->live.names, error);
}

/* What a killed run has left of its COMMAND's messages would pass for the truth of today. */
static bool check_age(struct runtime *runtime, const struct source_options *options,
                      struct error *error)
{
    const struct source_spec *source = &options->source;
    bool old;
    if (!source_is_old(runtime, source, &old, error))
        return false;
    if (old && source->command != NULL)
        return FAIL(error, "the queue %s has messages from before COMMAND; purge it first",
                    source->name);
    /* Nothing tells a pipe from an old file. */
    old |= source->kind == FROM_STDIN && source->command == NULL;
    if (old && !options->no_live && options->as_of == 0)
        LOG(&runtime->log, LOG_WARN,
            "if the source is older than this run, the changes in between will look like drift; "
            "give --as-of, or export in a COMMAND",
            FIELD_STRING("source", source->written));
    return true;
}

static bool prepare(struct verification *verification, struct error *error)
{
    const struct source_job *job = &verification->job;
    return guards_pass_names(verification, error) &&
           (!job->is_live || wait_check(job->runtime, error)) && source_check(job, error) &&
           find_live(verification, error) && guards_pass_index(verification, error) &&
           check_age(job->runtime, job->options, error) && lock_take(&verification->lock, error);
}

static bool await_live(const struct verification *verification, struct error *error)
{
    const struct source_options *options = &verification->options->shared;
    return options->no_live ||
           wait_until_settled(verification->runtime, options->wait_timeout, error);
}

/* The document of a message that cannot be mapped would look extra. */
static bool read_source(struct verification *verification, struct error *error)
{
    struct source_counts *counts = &verification->result->source;
    const struct source_job *job = &verification->job;
    int64_t time;
    if (!source_find_time(job, &time, error) ||
        !newer_open(&verification->newer, job, time, error) || !source_read(job, counts, error))
        return FAIL(error, "%s; nothing was written", error->text);
    return counts->parked <= verification->options->shared.max_parked ||
           FAIL(error,
                "nothing was written: %" PRId64 " of the source's messages cannot be mapped, as "
                "the log says; mend them, or give --max-parked %" PRId64 " to do without them",
                counts->parked, counts->parked);
}

/* In a cluster, a message that missed the binding may land behind the first marker. So the
 * live queues are awaited twice. */
static bool compare(struct verification *verification, struct error *error)
{
    struct runtime *runtime = verification->runtime;
    runtime->catalog.client->patience = runtime->settings->sink.timeout;
    return changes_open(&verification->changes, verification->live, error) &&
           await_live(verification, error) && read_source(verification, error) &&
           await_live(verification, error) && survey_index(verification, error) &&
           newer_read(&verification->newer, NEVER, error) &&
           source_check_span(&verification->job, error) &&
           survey_catch_up(verification, clock_now() + verification->options->shared.wait_timeout,
                           error) &&
           survey_review(verification, error);
}

static bool judge_kept(const struct verification *verification, struct error *error)
{
    const int64_t kept = verification->result->kept;
    return kept == 0 ||
           FAIL(error,
                "%s, so what the source lacks may be another's, and a repair keeps it: see the "
                "%" PRId64 " kept. Say which documents are the source's with --scope FIELD=VALUE, "
                "and which fields are not with --ignore; or give --complete, if it has every "
                "document and field",
                verification->sharing.reason, kept);
}

/* Where a document has changed since the source's time, it is the source that is behind. */
static bool judge(const struct verification *verification, struct error *error)
{
    const struct verify_result *result = verification->result;
    const int64_t newer = result->tally.rows[DIFFERENCE_NEWER].count - result->outdated;
    const int64_t left = tally_sum(&result->tally) - result->repaired - result->outdated;
    if (left == 0)
        return true;
    if (!verification->options->repair)
        return FAIL(error, "%" PRId64 " %s%s", left,
                    left == 1 ? "document differs" : "documents differ",
                    left <= newer ? ""
                    : left == 1   ? "; --repair mends it"
                                  : "; --repair mends them");
    return FAIL(error, "%" PRId64 " %s: %s", left,
                left == 1 ? "document still differs" : "documents still differ",
                left == newer ? "the index has a higher version of them than the source"
                              : "the engine refused them, as the log says, or knows of a higher "
                                "version than the source's");
}

/* The findings that no repair has taken are counted too, even after a failure. */
static bool conclude(struct verification *verification, struct error *error)
{
    struct error ignored;
    struct finding finding;
    const bool repaired = !verification->options->repair || repair_index(verification, error);
    while (verification->findings.spool.count > 0)
        if (!survey_take_finding(verification, &finding, repaired ? error : &ignored))
            return false;
    verification->result->compared = true;
    return repaired && guards_pass_identity(verification, error) &&
           guards_pass_backslashes(verification, error) && judge_kept(verification, error) &&
           judge(verification, error);
}

/* The catch-up queues expire by themselves, so failing to delete them fails nothing. */
static void clean_up(struct verification *verification)
{
    struct error error;
    if (!changes_close(&verification->changes, &verification->lock, &error))
        LOG(&verification->runtime->log, LOG_WARN, "the catch-up queues are left to expire",
            FIELD_STRING("error", error.text));
    lock_release(&verification->lock);
    newer_close(&verification->newer);
    findings_clear(&verification->findings);
    queries_free(&verification->scope);
    expected_free(&verification->expected);
}

bool verify_run(struct runtime *runtime, const struct verify_options *options,
                struct verify_result *result, struct error *error)
{
    struct verification verification = {.runtime = runtime,
                                        .lock.runtime = runtime,
                                        .options = options,
                                        .result = result,
                                        .expected.merges_objects = runtime->engine->merges_objects};
    const struct diversion diversion = {.take = take_operation, .context = &verification};
    verification.job = (struct source_job){.runtime = runtime,
                                           .options = &options->shared,
                                           .into = runtime->index,
                                           .diversion = &diversion,
                                           .is_live = !options->shared.no_live,
                                           .only_compares = !options->repair,
                                           .began_at = clock_wall()};
    *result = (struct verify_result){.tally.max_examples = options->max_examples};
    const bool good = prepare(&verification, error) && compare(&verification, error) &&
                      conclude(&verification, error);
    clean_up(&verification);
    return good;
}
