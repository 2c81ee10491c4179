/* `run`: begin, load and finish, or whatever an earlier `run` left of them. */
#include <string.h>

#include "common/os/loop.h"
#include "reindex/steps.h"
#include "reindex/totals.h"

/* With no broker there is no lock, but a load that is alive keeps recording its progress. */
static bool check_abandoned(struct rebuild *rebuild, struct error *error)
{
    const struct load_record *load = totals_loads(&rebuild->record).unfinished;
    const int64_t silence = 3 * REPORT_INTERVAL;
    if (runtime_has_broker(rebuild->runtime) || load == NULL || rebuild->record.error[0] != '\0')
        return true;
    loop_pause(rebuild->runtime->loop, SMALLER(load->updated_at + silence - clock_wall(), silence));
    if (!rebuild_read(rebuild, error))
        return false;
    const struct load_record *later = totals_loads(&rebuild->record).unfinished;
    return (later != NULL && later->updated_at == load->updated_at) ||
           FAIL(error, "another process is already rebuilding %s; let it end, or stop it",
                rebuild->record.index);
}

static bool has_same_definition(struct rebuild *rebuild)
{
    return strcmp(rebuild->record.definition,
                  record_digest(rebuild->options->definition, &rebuild->runtime->arena)) == 0;
}

static bool resume(struct rebuild *rebuild, struct error *error)
{
    struct record *record = &rebuild->record;
    struct index_look old;
    if (!record->whole || record->state > RUN_FINISHED)
        return record_refuse(&rebuild->record, error);
    LOG(&rebuild->runtime->log, LOG_INFO, "resuming", FIELD_STRING("run", record->id),
        FIELD_STRING("state", run_state_name(record->state)));
    if (record->state < RUN_SWAPPING && record->live.count == 0 &&
        !rebuild->options->shared.no_live)
        return FAIL(error,
                    "the rebuild %s began with --no-live, so no live change has been copied; give "
                    "that again, or 'abort' and start afresh",
                    record->id);
    if (record->state > RUN_CHECKING)
        return true;
    if (!has_same_definition(rebuild))
        return FAIL(
            error,
            "the rebuild %s began with another --definition or mapping.definition; " ABORT_ADVICE,
            record->id);
    if (!check_abandoned(rebuild, error) ||
        !runtime_look_at_index(rebuild->runtime, record->index, &old, error) ||
        !checks_allow_replacing(rebuild, &old, error) || !load_check_source(rebuild, error))
        return false;
    record->loads_since = clock_wall();
    return rebuild_save(rebuild, RUN_LOADING, error);
}

static bool warn_of_age(struct rebuild *rebuild, struct error *error)
{
    const struct rebuild_options *options = rebuild->options;
    bool old = false;
    if (!options->shared.no_live &&
        !source_is_old(rebuild->runtime, &options->shared.source, &old, error))
        return false;
    if (old)
        LOG(&rebuild->runtime->log, LOG_WARN,
            "the source is older than this rebuild, so the changes in between will be missing; "
            "export after 'begin', or in a COMMAND",
            FIELD_STRING("source", options->shared.source.written));
    return true;
}

static bool start(struct rebuild *rebuild, struct error *error)
{
    if (run_state_is_open(rebuild->record.state) && rebuild->record.state != RUN_BEGINNING)
        return resume(rebuild, error);
    return load_check_source(rebuild, error) && begin_run(rebuild, true, error) &&
           warn_of_age(rebuild, error);
}

/* A run that was resumed past its checks goes on with the definition that it began with. */
static bool check_current(struct rebuild *rebuild, struct error *error)
{
    return !rebuild->options->if_changed || has_same_definition(rebuild) ||
           FAIL(error,
                "the rebuild %s has finished, but began with another definition; run this again",
                rebuild->record.id);
}

bool rebuild_run(struct rebuild *rebuild, struct error *error)
{
    bool changed = true;
    if (!owner_take_over(rebuild, error) ||
        (rebuild->options->if_changed && !run_state_is_open(rebuild->record.state) &&
         !declared_is_changed(rebuild, &changed, error)))
        return false;
    rebuild->unchanged = !changed;
    if (!changed)
        return true;
    if (!start(rebuild, error))
        return false;
    if (rebuild->record.state == RUN_LOADING && !rebuild_load(rebuild, error))
        return rebuild_fail(rebuild, error);
    return rebuild_finish(rebuild, error) && check_current(rebuild, error);
}
