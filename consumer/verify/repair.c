/* Writes the findings while the live consumers are held. Then each change is either stored already,
 * and known from the catch-up, or will be stored after the repair. */
#include <inttypes.h>

#include "common/os/progress.h"
#include "live/hold.h"
#include "live/wait.h"
#include "settings/declarations.h"
#include "stages/adapter.h"
#include "verify/steps.h"

/* A hold takes no more findings after this long. */
#define SLICE (2 * SECOND)
/* The date of a file of unknown age. Such a repair is then taken to be later than no change. */
#define LONG_AGO SECOND

struct repair {
    struct verification *verification;
    struct hold hold;
    int64_t deadline;
    struct pipeline *pipeline;
    struct journal *journal; /* Or NULL. */
    struct progress progress;
    int64_t total;
};

static bool has_more(const struct repair *repair)
{
    return repair->verification->findings.spool.count > 0;
}

/* A write that reads first gets a condition, so it does nothing if it lands after a live change.
 * The engine's own version does that too, and rules a condition out. */
static bool takes_condition(const struct verification *verification, const struct operation *write)
{
    return verification->runtime->engine->has_revisions && !write->versioned;
}

/* A delete that has no version from the source leaves tombstones of the stored ones. */
static void ask_for_tombstones(const struct sink_settings *sink, struct operation *write)
{
    size_t at = 0;
    if (write->kind != OPERATION_DELETE || write->version_field != NULL || sink->tombstones == NULL)
        return;
    write->has_tombstone |= write->versioned && declarations_have_versions(sink, write->index);
    if (declarations_next_version_field(sink, write->index, &at) != NULL) {
        write->reads_state = true;
        write->keeps_version = write->has_tombstone;
    }
}

static bool feed(struct repair *repair, struct error *error)
{
    const struct runtime *runtime = repair->verification->runtime;
    while (has_more(repair) && pipeline_look(repair->pipeline).hungry) {
        struct finding finding;
        if (!survey_take_finding(repair->verification, &finding, error))
            return false;
        if (!finding.writes)
            continue;
        finding.repair.index = text_of(runtime->index);
        ask_for_tombstones(&runtime->settings->sink, &finding.repair);
        finding.repair.reads_state |= takes_condition(repair->verification, &finding.repair);
        pipeline_feed_plan(repair->pipeline, plan_of_operation(&finding.repair));
    }
    return true;
}

static bool turn(struct repair *repair, struct error *error)
{
    struct verification *verification = repair->verification;
    const struct pipeline_view view = pipeline_look(repair->pipeline);
    const size_t left = verification->findings.spool.count + view.unacked;
    progress_show(&repair->progress, repair->total - (int64_t)left, repair->total);
    if (clock_now() >= repair->deadline)
        return FAIL(error, "the engine did not store a batch within --hold-timeout%s%s",
                    view.engine_failing ? ": " : "",
                    view.engine_failing ? view.stats->engine_fault.text : "");
    return hold_renew_lease(&repair->hold, error) &&
           (view.at_end || runtime_turn(verification->runtime, SECOND / 20, error));
}

static bool write_slice(struct repair *repair, struct error *error)
{
    const int64_t end = clock_now() + SMALLER(SLICE, (repair->deadline - clock_now()) / 2);
    do
        if (!turn(repair, error) || !feed(repair, error))
            return false;
    while (has_more(repair) && clock_now() < end);
    pipeline_feed_end(repair->pipeline);
    while (!pipeline_look(repair->pipeline).at_end)
        if (!turn(repair, error))
            return false;
    return true;
}

static int64_t count_written(const struct stats *stats)
{
    uint64_t count = stats->stored;
    for (enum drop_cause cause = DROP_STALE; cause < DROP_COUNT; cause++)
        count -= stats->dropped[cause];
    return (int64_t)count;
}

static bool write_under_hold(struct repair *repair, struct error *error)
{
    struct runtime *runtime = repair->verification->runtime;
    const struct queue_settings *model =
        source_choose_model(runtime, &repair->verification->options->shared.source);
    const struct feed_input input = {.name = "repair",
                                     .as_of = source_is_undated(&repair->verification->job)
                                                  ? LONG_AGO
                                                  : repair->verification->newer.source.as_of,
                                     .guard = {.allows = hold_has_lease, .context = &repair->hold}};
    struct pipeline_setup setup;
    if (!runtime_set_up_pipeline(runtime, model, runtime->index, &setup, error))
        return false;
    setup.journal = repair->journal;
    setup.only_notes = true;
    setup.target.provenance = PROVENANCE_REPAIRS;
    if ((repair->pipeline = pipeline_from_feed(runtime->loop, &setup, &input, error)) == NULL)
        return false;
    const bool good = write_slice(repair, error);
    repair->verification->result->repaired += count_written(pipeline_look(repair->pipeline).stats);
    runtime_end_pipeline(runtime, repair->pipeline);
    return good;
}

/* What can be caught up with beforehand does not lengthen the hold. */
static bool hold_and_write(struct repair *repair, struct error *error)
{
    struct verification *verification = repair->verification;
    if (!lock_confirm(&verification->lock, error) ||
        !survey_catch_up(verification, clock_now() + verification->options->shared.wait_timeout,
                         error))
        return false;
    repair->deadline = clock_now() + verification->options->shared.hold_timeout;
    const bool good = hold_take(&repair->hold, verification->live, repair->deadline, error) &&
                      survey_catch_up(verification, repair->deadline, error) &&
                      guards_pass_changes(verification, error) &&
                      guards_pass_identity(verification, error) && write_under_hold(repair, error);
    hold_release(&repair->hold);
    return good;
}

/* The entries are awaited only here, outside the hold, and only while the journal is up. */
static void close_journal(struct repair *repair)
{
    struct runtime *runtime = repair->verification->runtime;
    const int64_t deadline = clock_now() + runtime->settings->sink.timeout;
    struct error ignored;
    while (repair->journal != NULL && clock_now() < deadline) {
        const struct journal_view journal = journal_look(repair->journal);
        if (journal.passed >= journal.issued || !runtime_turn(runtime, SECOND / 20, &ignored))
            break;
    }
    journal_destroy(repair->journal);
}

/* The live consumers catch up between holds, so no message is taken and returned twice. */
bool repair_index(struct verification *verification, struct error *error)
{
    struct runtime *runtime = verification->runtime;
    int64_t count;
    if (!guards_pass_backslashes(verification, error) || !guards_pass_deletes(verification, error))
        return false;
    struct repair repair = {.verification = verification,
                            .total = (int64_t)verification->findings.spool.count};
    bool good = true;
    if (!has_more(&repair))
        return true;
    if (!adapter_open_journal(runtime->loop, NULL, runtime->settings, &repair.journal, error))
        return false;
    progress_begin(&repair.progress, &runtime->log, "repairing");
    while (good && has_more(&repair))
        good = hold_and_write(&repair, error) &&
               (!has_more(&repair) || verification->options->shared.no_live ||
                wait_until_settled(runtime, verification->options->shared.wait_timeout, error));
    progress_end(&repair.progress);
    close_journal(&repair);
    return (good && runtime_count_index(runtime, runtime->index, &count, error)) ||
           FAIL(error, "the repair stopped after %" PRId64 " documents: %s; run this again",
                verification->result->repaired, error->text);
}
