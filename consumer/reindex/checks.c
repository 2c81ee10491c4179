/* Reasons to keep the new index from going live. Each message says what to do. */
#include <inttypes.h>

#include "reindex/steps.h"
#include "reindex/totals.h"

/* A write to an index that was deleted makes it again, without its settings and its documents. */
bool checks_pass_new_index(struct rebuild *rebuild, struct error *error)
{
    const struct record *record = &rebuild->record;
    struct index_look made;
    if (!runtime_look_at_index(rebuild->runtime, record->new_index, &made, error))
        return false;
    return (made.exists &&
            (record->new_birth[0] == '\0' || strcmp(made.birth, record->new_birth) == 0)) ||
           FAIL(error,
                "the new index %s was deleted during the rebuild, so nothing was swapped; run "
                "'bulkhop reindex abort', and start again",
                record->new_index);
}

bool checks_pass_queue(const struct record *record, const char *queue, bool exists,
                       struct error *error)
{
    return !totals_have_lost(record, queue, exists) ||
           FAIL(error,
                "the queue %s was deleted before it was read to its end; load again with a COMMAND "
                "that republishes everything, or run 'bulkhop reindex abort' and start again",
                queue);
}

/* A worker cannot see what another has unacked, so the broker has the last word. */
static bool check_drained(struct rebuild *rebuild, const char *queue, struct error *error)
{
    struct queue_state state;
    if (!runtime_count_queue(rebuild->runtime, queue, &state, error) ||
        !checks_pass_queue(&rebuild->record, queue, state.exists, error))
        return false;
    if (state.consumers > 0)
        return FAIL(error, "a load is still reading the queue %s; run 'finish' once it has ended",
                    queue);
    return state.ready == 0 ||
           FAIL(error, "the queue %s still holds %" PRIu32 " messages; run 'load' again", queue,
                state.ready);
}

/* A worker that was killed has not recorded its last second, which the new index still shows. */
bool checks_reach_total(struct rebuild *rebuild, const char *queue, struct error *error)
{
    const struct queue_totals totals = totals_queue(&rebuild->record, queue);
    int64_t stored = 0;
    if (totals.processed >= totals.total)
        return true;
    if (totals.interrupted &&
        !runtime_count_index(rebuild->runtime, rebuild->record.new_index, &stored, error))
        return false;
    const int64_t from_others = totals_loads(&rebuild->record).processed - totals.current;
    return (totals.interrupted && stored - from_others >= totals.total) ||
           FAIL(error,
                "the queue %s gave %" PRId64 " messages, short of --total %" PRId64
                "; load again with the rest, or with the right --total",
                queue, totals.processed, totals.total);
}

bool checks_pass_loads(struct rebuild *rebuild, struct error *error)
{
    const struct record *record = &rebuild->record;
    const struct totals totals = totals_loads(record);
    if (!checks_pass_new_index(rebuild, error))
        return false;
    if (totals.unfinished != NULL)
        return FAIL(
            error, "the load from %s has not finished; wait for it, or run it again. " ABORT_ADVICE,
            totals.unfinished->source);
    for (size_t i = 0; i < record->load_count; i++)
        if (record->loads[i].queue[0] != '\0' && record->loads[i].began_at >= record->loads_since &&
            (!check_drained(rebuild, record->loads[i].queue, error) ||
             !checks_reach_total(rebuild, record->loads[i].queue, error)))
            return false;
    return true;
}

/* Dead-letter queues are counted afresh: a killed worker has not recorded all that it parked, and
 * someone may have replayed them since. `where` is the last queue that has any. */
static bool count_dead(struct rebuild *rebuild, int64_t *count, const char **where,
                       struct error *error)
{
    const struct record *record = &rebuild->record;
    for (size_t i = 0; i < record->load_count; i++) {
        const int64_t before = totals_dead_before(record, i);
        struct queue_state dead = {0};
        if (record->loads[i].queue[0] != '\0' && before >= 0 &&
            !runtime_count_queue(rebuild->runtime, record->loads[i].dead_queue, &dead, error))
            return false;
        if (dead.hidden)
            *count += totals_queue(record, record->loads[i].queue).parked;
        if (before >= 0 && dead.ready > before) {
            *count += dead.ready - before;
            *where = record->loads[i].queue;
        }
    }
    return true;
}

bool checks_pass_parked(struct rebuild *rebuild, struct error *error)
{
    struct record *record = &rebuild->record;
    int64_t parked = totals_loads(record).left_in_place, waiting;
    const char *where = NULL;
    if (!count_dead(rebuild, &parked, &where, error) ||
        !catchup_count(rebuild_live(rebuild), &waiting, &record->parked_live, error))
        return false;
    record->refused_carried = rebuild->carry.ledger.refused_count;
    parked += record->parked_live + record->refused_carried;
    if (parked <= rebuild->options->shared.max_parked)
        return true;

    if (record->parked_live > 0)
        where = live_catchup_name(rebuild_live(rebuild),
                                  record->live.count == 1 ? record->live.items[0] : "QUEUE");
    const char *mend = record->state != RUN_CHECKING ? ""
                       : where == NULL               ? "mend them and load again, or "
                                                     : "mend and replay them and load again, or ";
    return FAIL(
        error,
        "%" PRId64 " parked, more than --max-parked allows, so nothing was swapped (see %s); "
        "%sgo on without them with 'bulkhop reindex finish --max-parked %" PRId64
        "'. " ABORT_ADVICE,
        parked,
        where == NULL
            ? (record->refused_carried > 0 ? "the log" : "the load's log")
            : arena_format(&rebuild->runtime->arena, "'bulkhop dead list --queue %s'", where),
        mend, parked);
}

bool checks_count_live(struct runtime *runtime, int64_t *count, struct error *error)
{
    struct index_look live;
    *count = 0;
    return runtime_look_at_index(runtime, runtime->index, &live, error) &&
           (!live.exists ||
            runtime_count_index(runtime, live.is_filtered ? live.aliased : live.name, count,
                                error));
}

bool checks_pass_size(struct rebuild *rebuild, int64_t old_count, int64_t to_come,
                      struct error *error)
{
    const int64_t given = rebuild->options->max_shrink;
    const int64_t allowed = source_limit_loss(given, totals_end_in_silence(&rebuild->record));
    int64_t new_count;
    if (!runtime_count_index(rebuild->runtime, rebuild->record.new_index, &new_count, error))
        return false;
    return old_count <= 0 || !totals_has_shrunk(old_count, new_count + to_come, allowed) ||
           FAIL(error,
                "the new index has %" PRId64 " documents and %s has %" PRId64
                ": it has shrunk by more than --max-shrink allows%s, so nothing was swapped; %sif "
                "that is right, run 'bulkhop reindex finish --max-shrink %" PRId64
                "'. " ABORT_ADVICE,
                new_count, rebuild->record.index, old_count, source_explain_limit(given, allowed),
                rebuild->record.state == RUN_CHECKING ? "load the rest, or " : "",
                ((old_count - new_count) * 100 + old_count - 1) / old_count);
}
