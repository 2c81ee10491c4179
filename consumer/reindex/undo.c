/* `abort` before the swap, and `rollback` after it. */
#include <string.h>

#include "reindex/steps.h"

/* What a source queue still holds would be stale by the next run. */
static bool delete_made_queues(struct rebuild *rebuild, struct error *error)
{
    struct link *link = &rebuild->runtime->publisher.link;
    for (size_t i = 0; i < rebuild->record.load_count; i++) {
        const struct load_record *load = &rebuild->record.loads[i];
        struct queue_state dead;
        if (load->made_queue &&
            (!runtime_look_at_queue(rebuild->runtime, load->dead_queue, &dead, error) ||
             !topology_delete(link, load->queue, error) ||
             (load->dead_before == 0 && !dead.hidden &&
              !topology_delete(link, load->dead_queue, error))))
            return false;
    }
    return true;
}

static bool conclude_rollback(struct rebuild *rebuild, struct error *error)
{
    record_note_retired(&rebuild->record, rebuild->record.target, &rebuild->runtime->arena);
    LOG(&rebuild->runtime->log, LOG_WARN,
        "the index that is live again lacks the writes since it was swapped out; republish them");
    return rebuild_save(rebuild, RUN_ROLLED_BACK, error);
}

/* Otherwise one that the engine keeps refusing would bar every later rebuild. */
static bool abort_rollback(struct rebuild *rebuild, struct error *error)
{
    bool swapped;
    if (!swap_look(rebuild, &swapped, error))
        return false;
    if (!swapped)
        return rebuild_save(rebuild, RUN_ABORTED, error);
    return conclude_rollback(rebuild, error) &&
           FAIL(error, "too late to abort: the old index was already live again");
}

static bool may_drop(struct rebuild *rebuild, struct error *error)
{
    struct index_look live;
    return runtime_look_at_index(rebuild->runtime, rebuild->record.index, &live, error) &&
           checks_not_yet_live(rebuild, &live, error);
}

/* With the new index gone, no swap can delete the index that it is a clone of. */
static bool drop_clone(struct rebuild *rebuild, struct error *error)
{
    struct index_look live;
    return rebuild->record.retired[0] == '\0' ||
           (runtime_look_at_index(rebuild->runtime, rebuild->record.index, &live, error) &&
            (!live.is_concrete ||
             rebuild->runtime->catalog.calls->drop(
                 &rebuild->runtime->catalog,
                 rebuild->runtime->catalog.calls->retired_name(&rebuild->runtime->catalog, &live,
                                                               rebuild->record.new_index),
                 error)));
}

bool undo_drop_new_index(struct rebuild *rebuild, struct error *error)
{
    return may_drop(rebuild, error) &&
           rebuild->runtime->catalog.calls->drop(&rebuild->runtime->catalog,
                                                 rebuild->record.new_index, error);
}

bool rebuild_abort(struct rebuild *rebuild, struct error *error)
{
    const struct record *record = &rebuild->record;
    if (!owner_take_over(rebuild, error) || !swap_recover(rebuild, error))
        return false;
    if (record->state == RUN_CLEANING_UP)
        return rebuild_finish(rebuild, error) &&
               FAIL(error,
                    "too late to abort: the new index was already live, so the rebuild has been "
                    "finished; 'bulkhop reindex rollback' undoes it");
    if (record->state == RUN_ROLLING_BACK)
        return abort_rollback(rebuild, error);
    if (!run_state_is_open(record->state)) {
        LOG(&rebuild->runtime->log, LOG_INFO, "no rebuild is under way");
        return true;
    }
    return may_drop(rebuild, error) && rebuild_save(rebuild, RUN_ABORTING, error) &&
           live_stop_copying(rebuild_live(rebuild), false, error) &&
           delete_made_queues(rebuild, error) && undo_drop_new_index(rebuild, error) &&
           drop_clone(rebuild, error) && rebuild_save(rebuild, RUN_ABORTED, error);
}

static const char *choose_kept(const struct rebuild *rebuild, struct error *error)
{
    const struct strings *kept = &rebuild->record.kept;
    const char *wanted = rebuild->options->to;
    error_set(error,
              kept->count == 0 ? "no old index of %s is kept" : "--to: the old indexes of %s are",
              rebuild->record.index);
    for (size_t i = kept->count; i-- > 0;) {
        if (wanted == NULL || strcmp(wanted, kept->items[i]) == 0)
            return kept->items[i];
        error_set(error, "%s %s", error->text, kept->items[i]);
    }
    return NULL;
}

static bool swap_back(struct rebuild *rebuild, const char *target, struct error *error)
{
    struct index_look live;
    bool refused;
    if (target == NULL ||
        !runtime_look_at_index(rebuild->runtime, rebuild->record.index, &live, error))
        return false;
    if (live.is_concrete)
        return FAIL(error, "%s is no longer an alias", live.name);
    return swap_intend(rebuild, &live, target, RUN_ROLLING_BACK, error) &&
           swap_now(rebuild, &live, &refused, error);
}

bool rebuild_rollback(struct rebuild *rebuild, struct error *error)
{
    const struct record *record = &rebuild->record;
    bool swapped = false;
    if (!owner_take_over(rebuild, error))
        return false;
    /* Running it twice must not roll forward again. */
    if (record->state == RUN_ROLLED_BACK && rebuild->options->to == NULL) {
        LOG(&rebuild->runtime->log, LOG_INFO, "already rolled back; --to names another old index");
        return true;
    }
    const bool resumes = record->state == RUN_ROLLING_BACK;
    if (run_state_is_open(record->state) && !resumes)
        return record_refuse(&rebuild->record, error);
    if ((resumes && !swap_look(rebuild, &swapped, error)) ||
        (!swapped &&
         !swap_back(rebuild,
                    resumes && rebuild->options->to == NULL ? record->target
                                                            : choose_kept(rebuild, error),
                    error)))
        return false;
    return conclude_rollback(rebuild, error);
}
