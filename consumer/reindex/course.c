/* A command passes through phases. A phase is a list of steps joined by ||, which is read from its
 * top at each call: take() and save() pass over what the phase has done already, and the first
 * that is true has chosen the step. enter() and stop() end the phase.
 *
 *     run:       resume or draft, begin, load, and then as finish
 *     finish:    recover, close_loading, catch_up, intend_swap, hold, swap, conclude, clean_up
 *     abort:     recover, abort_run, drop_new_index
 *     rollback:  open_rollback, intend_rollback, hold_for_rollback, swap_back, conclude_rollback
 */
#include "reindex/course.h"

#include <assert.h>

static_assert(STEP_COUNT <= 64, "each step needs a bit of `taken`");

static phase_fn go_on, recover;

static bool is_first(uint64_t *bits, unsigned bit)
{
    const uint64_t before = *bits;
    *bits |= UINT64_C(1) << bit;
    return *bits != before;
}

static bool take(struct course *course, enum step step)
{
    if (!is_first(&course->taken, step))
        return false;
    course->step = step;
    return true;
}

static bool save(struct course *course, enum run_state state)
{
    if (!is_first(&course->saved, state))
        return false;
    course->record->state = state;
    course->step = STEP_SAVE;
    return true;
}

static bool remark(struct course *course, enum log_level level, const char *words)
{
    course->remark = words;
    course->remark_level = level;
    return take(course, STEP_REMARK);
}

/* The command is over once it enters no phase, NULL. */
static bool enter(struct course *course, phase_fn *phase)
{
    course->phase = phase;
    course->on_failure = NULL;
    course->taken = course->saved = 0;
    return true;
}

static bool end(struct course *course)
{
    const bool is_recorded =
        course->failed && course->records_errors && run_state_is_open(course->record->state);
    return (is_recorded && take(course, STEP_SAVE_ERROR)) || enter(course, NULL);
}

/* Fails the command for the reason in its `error`. */
static bool stop(struct course *course)
{
    course->failed = true;
    return enter(course, course->on_failure != NULL ? course->on_failure : end);
}

#define STOP(course, ...) (error_set(&(course)->error, __VA_ARGS__), stop(course))

static bool refuse(struct course *course)
{
    record_refuse(course->record, &course->error);
    return stop(course);
}

bool course_allows_replacing(const struct rebuild_options *options, const struct index_look *live,
                             struct error *error)
{
    return !live->is_concrete || options->replace_index ||
           FAIL(error,
                "%s is an index, not an alias, so the swap has to delete it, and searches fail for "
                "a moment; give --replace-index to allow that. A clone is kept for rollback, if "
                "the engine can make one",
                live->name);
}

bool course_is_not_yet_live(const struct record *record, const struct index_look *live,
                            struct error *error)
{
    if (live->aliased == NULL && record->new_birth[0] != '\0' &&
        strcmp(live->birth, record->new_birth) == 0)
        return FAIL(
            error,
            "%s has been swapped with %s, which is unfinished; swap them back, and run this again",
            live->name, record->new_index);
    return strcmp(live->identity, record->new_index) != 0 ||
           FAIL(error,
                "%s already stands for %s, which is unfinished; move the alias back to the old "
                "index, and run this again",
                live->name, live->identity);
}

static bool stop_if_irreplaceable(struct course *course)
{
    return !course_allows_replacing(course->options, &course->seen.live, &course->error) &&
           stop(course);
}

static bool stop_if_new_is_live(struct course *course)
{
    return !course_is_not_yet_live(course->record, &course->seen.live, &course->error) &&
           stop(course);
}

static bool has_same_definition(const struct course *course)
{
    return strcmp(course->record->definition,
                  record_digest(course->options->definition, course->arena)) == 0;
}

static bool has_block(const struct course *course)
{
    return course->record->blocked[0] != '\0';
}

/* The record forgets a permit only once the permit is revoked. */
static bool revoke_permit(struct course *course)
{
    if (course->record->permit[0] != '\0' && take(course, STEP_REVOKE_PERMIT))
        return true;
    course->record->permit = "";
    return false;
}

/* Only this tells whether a swap has happened. One that has not, never will. */
static bool look_for_swap(struct course *course)
{
    return revoke_permit(course) || take(course, STEP_LOOK);
}

static bool is_swapped(const struct course *course)
{
    return course->seen.live.exists &&
           strcmp(course->seen.live.identity, course->record->target_identity) == 0;
}

/* Records which index is to go live, and where that leaves the one that is. */
static bool intend(struct course *course, enum run_state state)
{
    struct record *record = course->record;
    if (take(course, STEP_LOOK_AT_TARGET))
        return true;
    const bool keeps_none = course->seen.live.is_concrete && course->options->keep == 0;
    record->target = course->target;
    record->target_identity = course->seen.target_identity;
    record->permit = course->seen.permit;
    record->intended_at = course->now;
    record->retired = keeps_none ? "" : course->seen.retired_name;
    return save(course, state);
}

/* False once the swap is seen to have happened. `if_refused` is the phase to fail to if it is
 * seen not to have. */
static bool try_swap(struct course *course, phase_fn *if_refused)
{
    if (take(course, STEP_SWAP) || look_for_swap(course))
        return true;
    if (is_swapped(course))
        return false;
    course->on_failure = if_refused;
    return STOP(course, "the swap failed: %s; run this again, or 'abort'",
                course->seen.swap_error.text);
}

/* After the swap. */

/* A run that was resumed past its checks has gone on with the definition that it began with. */
static bool finished(struct course *course)
{
    if (course->goal == GOAL_ABORT)
        return STOP(course, "too late to abort: the new index was already live, so the rebuild has "
                            "been finished; 'bulkhop reindex rollback' undoes it");
    if (course->options->if_changed && !has_same_definition(course))
        return STOP(
            course,
            "the rebuild %s has finished, but began with another definition; run this again",
            course->record->id);
    return enter(course, end);
}

/* Someone may have moved the alias back to an old index by hand. */
static bool drop_old_indexes(struct course *course)
{
    struct strings *kept = &course->record->kept;
    if (kept->count <= (size_t)course->options->keep)
        return save(course, RUN_FINISHED) || enter(course, finished);
    if (take(course, STEP_LOOK) ||
        (strcmp(course->seen.live.identity, kept->items[0]) != 0 && take(course, STEP_DROP_OLDEST)))
        return true;
    kept->items++;
    kept->count--;
    return enter(course, drop_old_indexes);
}

static bool clean_up(struct course *course)
{
    course->records_errors = true;
    return take(course, STEP_STOP_COPYING) || enter(course, drop_old_indexes);
}

/* The record forgets a block only once the block is lifted. */
static bool release(struct course *course)
{
    if (take(course, STEP_RELEASE_QUEUES) || (has_block(course) && take(course, STEP_UNBLOCK)))
        return true;
    course->record->blocked = "";
    return false;
}

static bool release_after_swap(struct course *course)
{
    return (has_block(course) && take(course, STEP_AWAIT_STRAYS)) || release(course);
}

/* `kept` changes in the same write as the state, so it changes once. */
static bool conclude(struct course *course)
{
    if (release_after_swap(course))
        return true;
    if (!save(course, RUN_CLEANING_UP))
        return enter(course, clean_up);
    record_note_retired(course->record, course->record->retired, course->arena);
    return true;
}

/* The swap. */

/* Takes the run back to before a swap that has not happened. */
static bool withdraw(struct course *course)
{
    return release(course) || revoke_permit(course) || save(course, RUN_CATCHING_UP) ||
           enter(course, course->failed ? end : go_on);
}

/* After a failure that leaves the swap's outcome unknown. A block stays, as the swap may yet land.
 */
static bool let_go(struct course *course)
{
    if (take(course, STEP_RELEASE_QUEUES))
        return true;
    if (has_block(course))
        error_set(&course->error,
                  "%s. Writes to %s stay blocked until this is run again, or 'abort'",
                  course->error.text, course->record->blocked);
    return enter(course, end);
}

static bool swap(struct course *course)
{
    course->on_failure = let_go;
    return try_swap(course, withdraw) || take(course, STEP_CONFIRM_HOLD) || enter(course, conclude);
}

/* The swap deletes a concrete index, as --replace-index allows, so only a clone leaves a way back.
 * If the engine refuses the clone, or the block that a clone needs, the swap goes on without. */
static bool forgo_clone(struct course *course)
{
    if (!course->seen.block_refused && !course->seen.clone_refused)
        return false;
    if (course->seen.block_refused)
        course->record->blocked = "";
    course->record->retired = "";
    return save(course, RUN_SWAPPING);
}

/* A gap in the journal may be noted late, so the span is checked once nothing more is written. */
static bool carry_last(struct course *course)
{
    return take(course, STEP_CARRY_LAST) || take(course, STEP_CHECK_CARRIED) ||
           take(course, STEP_CHECK_SPAN);
}

/* A block for a clone also comes before the last changes, as recover() expects of any block. */
static bool hold(struct course *course)
{
    const bool by_block = course->seen.by_block;
    const bool clones = course->seen.live.is_concrete && course->record->retired[0] != '\0';
    course->on_failure = withdraw;
    return take(course, STEP_GRANT_PERMIT) || forgo_clone(course) ||
           (!by_block && take(course, STEP_HOLD_QUEUES)) ||
           (has_block(course) && take(course, by_block ? STEP_BLOCK : STEP_BLOCK_FOR_CLONE)) ||
           take(course, STEP_APPLY_LAST) || carry_last(course) ||
           (clones && take(course, STEP_CLONE)) || take(course, STEP_CONFIRM_READY) ||
           enter(course, swap);
}

/* A block that someone else has put on the index is left for them to lift. */
static bool intend_swap(struct course *course)
{
    const struct index_look *live = &course->seen.live;
    const bool blocks = course->seen.by_block || (live->is_concrete && course->options->keep > 0);
    course->target = course->record->new_index;
    if (!intend(course, RUN_SWAPPING))
        return enter(course, hold);
    if (course->step == STEP_SAVE)
        course->record->blocked = blocks && !live->is_blocked ? live->identity : "";
    return true;
}

/* A copy that came after a carried document could undo it, so carrying comes last. */
static bool bring_up_to_date(struct course *course)
{
    return take(course, STEP_READ_CHANGES) || take(course, STEP_CATCH_UP) ||
           take(course, STEP_CARRY);
}

static bool approach_swap(struct course *course)
{
    return bring_up_to_date(course) || take(course, STEP_CHOOSE_HOLD) || take(course, STEP_LOOK) ||
           (is_swapped(course) && enter(course, recover)) || stop_if_new_is_live(course) ||
           stop_if_irreplaceable(course) || enter(course, intend_swap);
}

/* A hold on the queues ends with its process, perhaps before the swap took effect, and then some
 * changes went only to the old index. Applying the rest of the copies mends that. */
static bool mend_late_swap(struct course *course)
{
    course->on_failure = let_go;
    if (take(course, STEP_CHOOSE_HOLD) || take(course, STEP_LOOK_FOR_COPIES))
        return true;
    if (!course->seen.by_block && course->seen.has_copies)
        return take(course, STEP_READ_CHANGES) || take(course, STEP_MEND_LIVE) ||
               enter(course, conclude);
    if (remark(course, LOG_WARN,
               "the new index is live, but may lack changes from just before the swap; "
               "republish them"))
        return true;
    course->on_failure = conclude;
    return STOP(course, "%s", course->remark);
}

/* Takes a run that died in RUN_SWAPPING forward or back, and lifts its block. A run that was taken
 * back goes forward after all if its swap has landed since, on an engine too old to heed permits.
 */
static bool recover(struct course *course)
{
    const struct record *record = course->record;
    const bool withdrawn = record->state == RUN_CATCHING_UP && record->target_identity[0] != '\0';
    if (record->state != RUN_SWAPPING && !withdrawn)
        return enter(course, go_on);
    if (look_for_swap(course))
        return true;
    if (!is_swapped(course))
        return enter(course, withdrawn ? go_on : withdraw);
    return enter(course, has_block(course) ? conclude : mend_late_swap);
}

/* Before the swap. */

static bool catch_up(struct course *course)
{
    return bring_up_to_date(course) || take(course, STEP_MAKE_DURABLE) ||
           take(course, STEP_CHECK_CAUGHT_UP) || enter(course, approach_swap);
}

static bool reopen_loading(struct course *course)
{
    return save(course, RUN_LOADING) || enter(course, end);
}

/* The state is saved before the loads are read, and a load does the reverse. So a load that starts
 * now either sees the state or is seen. */
static bool close_loading(struct course *course)
{
    if (take(course, STEP_LOOK) || stop_if_new_is_live(course) || stop_if_irreplaceable(course) ||
        save(course, RUN_CHECKING) || take(course, STEP_READ))
        return true;
    const bool checks = take(course, STEP_CHECK_LOADED);
    course->on_failure = checks ? reopen_loading : NULL;
    return checks || save(course, RUN_CATCHING_UP) || enter(course, catch_up);
}

static bool open_finish(struct course *course)
{
    if (course->record->state < RUN_LOADING || course->record->state > RUN_FINISHED)
        return refuse(course);
    course->records_errors = true;
    return enter(course, recover);
}

static bool load(struct course *course)
{
    course->records_errors = true;
    return take(course, STEP_LOAD) || enter(course, open_finish);
}

static bool begin(struct course *course)
{
    course->records_errors = true;
    if (save(course, RUN_BEGINNING) || take(course, STEP_CREATE_INDEX) ||
        take(course, STEP_COPY_CHANGES) || save(course, RUN_LOADING))
        return true;
    if (course->goal == GOAL_BEGIN)
        return enter(course, end);
    return take(course, STEP_WARN_OF_AGE) || enter(course, load);
}

static bool is_past_beginning(const struct record *record)
{
    return run_state_is_open(record->state) && record->state != RUN_BEGINNING;
}

/* An attempt that died may have tuned its index without recording how it was, so none is reused. */
static bool draft(struct course *course)
{
    const bool died = course->record->state == RUN_BEGINNING;
    return (is_past_beginning(course->record) && refuse(course)) ||
           (died && (take(course, STEP_DISCARD_COPIES) || take(course, STEP_DROP_NEW))) ||
           take(course, STEP_DRAFT) || enter(course, begin);
}

/* The load is done again from its start, so the earlier ones no longer count. */
static bool resume_loading(struct course *course)
{
    if (take(course, STEP_CHECK_ABANDONED) || take(course, STEP_LOOK) ||
        stop_if_irreplaceable(course) || take(course, STEP_CHECK_SOURCE))
        return true;
    if (!save(course, RUN_LOADING))
        return enter(course, load);
    course->record->loads_since = record_stamp(course->record, course->now);
    return true;
}

static bool resume(struct course *course)
{
    const struct record *record = course->record;
    if (!record->whole || record->state > RUN_FINISHED)
        return refuse(course);
    if (take(course, STEP_ANNOUNCE_RESUMING))
        return true;
    if (record->state < RUN_SWAPPING && record->live.count == 0 && !course->options->shared.no_live)
        return STOP(course,
                    "the rebuild %s began with --no-live, so no live change has been copied; give "
                    "that again, or 'abort' and start afresh",
                    record->id);
    if (record->state > RUN_CHECKING)
        return enter(course, open_finish);
    if (!has_same_definition(course))
        return STOP(
            course,
            "the rebuild %s began with another --definition or mapping.definition; " ABORT_ADVICE,
            record->id);
    return enter(course, resume_loading);
}

static bool open_run(struct course *course)
{
    const bool compares = course->options->if_changed && !run_state_is_open(course->record->state);
    if (compares && take(course, STEP_COMPARE))
        return true;
    course->unchanged = compares && !course->seen.differs;
    if (course->unchanged)
        return enter(course, end);
    if (is_past_beginning(course->record))
        return enter(course, resume);
    return take(course, STEP_CHECK_SOURCE) || enter(course, draft);
}

/* Undoing: `rollback` after the swap, and `abort` before it. */

static bool conclude_rollback(struct course *course)
{
    if (release_after_swap(course) ||
        (course->options->force &&
         remark(course, LOG_WARN,
                "the index that is live again lacks the writes since it was swapped out; "
                "republish them")))
        return true;
    if (save(course, RUN_ROLLED_BACK)) {
        record_note_retired(course->record, course->record->target, course->arena);
        return true;
    }
    if (course->goal == GOAL_ABORT)
        return STOP(course, "too late to abort: the old index was already live again");
    return enter(course, end);
}

/* A hold on the queues may have ended before the swap took effect. No copies can mend that. */
static bool doubt_rollback(struct course *course)
{
    if (has_block(course) || !course->record->is_held)
        return enter(course, conclude_rollback);
    if (remark(course, LOG_WARN,
               "the old index is live again, but may lack changes from just before the swap; "
               "republish them"))
        return true;
    course->on_failure = conclude_rollback;
    return STOP(course, "%s", course->remark);
}

static bool withdraw_rollback(struct course *course)
{
    return release(course) || revoke_permit(course) || save(course, RUN_ROLLING_BACK) ||
           enter(course, end);
}

static bool swap_back(struct course *course)
{
    course->on_failure = let_go;
    return try_swap(course, withdraw_rollback) || take(course, STEP_CONFIRM_HOLD) ||
           enter(course, conclude_rollback);
}

/* Most changes are carried over before the hold, which so has only the tail. */
static bool hold_for_rollback(struct course *course)
{
    course->records_errors = true;
    course->on_failure = withdraw_rollback;
    if (course->options->force)
        return take(course, STEP_GRANT_PERMIT) || enter(course, swap_back);
    return take(course, STEP_CARRY) || take(course, STEP_GRANT_PERMIT) ||
           (!course->seen.by_block && take(course, STEP_HOLD_QUEUES)) ||
           (has_block(course) && take(course, STEP_BLOCK)) || carry_last(course) ||
           take(course, STEP_CONFIRM_READY) || enter(course, swap_back);
}

static bool intend_rollback(struct course *course)
{
    const struct index_look *live = &course->seen.live;
    struct record *record = course->record;
    if (take(course, STEP_LOOK) ||
        (live->is_concrete && STOP(course, "%s is no longer an alias", live->name)) ||
        (!course->options->force &&
         (take(course, STEP_CHECK_SPAN) || take(course, STEP_CHOOSE_HOLD))))
        return true;
    if (!intend(course, RUN_ROLLING_BACK))
        return enter(course, hold_for_rollback);
    if (course->step == STEP_SAVE) {
        record->blocked = course->seen.by_block && !live->is_blocked ? live->identity : "";
        record->is_held = course->seen.has_queues && !course->seen.by_block;
    }
    return true;
}

/* Running `rollback` twice must not roll forward again. */
static bool open_rollback(struct course *course)
{
    struct record *record = course->record;
    const char *to = course->options->to;
    const bool resumes = record->state == RUN_ROLLING_BACK;
    if (record->state == RUN_ROLLED_BACK && to == NULL)
        return remark(course, LOG_INFO, "already rolled back; --to names another old index") ||
               enter(course, end);
    if (run_state_is_open(record->state) && !resumes)
        return refuse(course);
    if (resumes &&
        (look_for_swap(course) || (is_swapped(course) && enter(course, doubt_rollback)) ||
         (has_block(course) && release(course))))
        return true;
    if (!resumes)
        record->carried = record->refused_carried = 0;
    course->target =
        resumes && to == NULL ? record->target : record_find_kept(record, to, &course->error);
    return course->target == NULL ? stop(course) : enter(course, intend_rollback);
}

/* Otherwise a rollback that the engine keeps refusing would bar every later rebuild. */
static bool abort_rollback(struct course *course)
{
    if ((course->record->state == RUN_ROLLING_BACK && look_for_swap(course)) ||
        (is_swapped(course) && enter(course, doubt_rollback)))
        return true;
    return release(course) || save(course, RUN_ABORTED) || enter(course, end);
}

/* With the new index gone, no swap can delete the index that the clone was made from. */
static bool drop_clone(struct course *course)
{
    const bool may_exist = course->record->retired[0] != '\0';
    return (may_exist && (take(course, STEP_LOOK) ||
                          (course->seen.live.is_concrete && take(course, STEP_DROP_CLONE)))) ||
           save(course, RUN_ABORTED) || enter(course, end);
}

static bool drop_new_index(struct course *course)
{
    return take(course, STEP_LOOK) || stop_if_new_is_live(course) || take(course, STEP_DROP_NEW) ||
           enter(course, drop_clone);
}

static bool abort_run(struct course *course)
{
    if (!run_state_is_open(course->record->state))
        return remark(course, LOG_INFO, "no rebuild is under way") || enter(course, end);
    return take(course, STEP_LOOK) || stop_if_new_is_live(course) || save(course, RUN_ABORTING) ||
           take(course, STEP_DISCARD_COPIES) || take(course, STEP_DELETE_SOURCE_QUEUES) ||
           enter(course, drop_new_index);
}

/* Where a run goes once no swap of the new index is in doubt. */
static bool go_on(struct course *course)
{
    const enum run_state state = course->record->state;
    assert(state != RUN_SWAPPING);
    if (state == RUN_CLEANING_UP)
        return enter(course, clean_up);
    if (course->goal == GOAL_ABORT)
        return enter(course, state == RUN_ROLLING_BACK ? abort_rollback : abort_run);
    if (state == RUN_FINISHED)
        return enter(course, finished);
    return enter(course, state == RUN_CATCHING_UP ? catch_up : close_loading);
}

enum step course_next(struct course *course, const struct error *failure, int64_t now)
{
    static phase_fn *const openings[] = {
        [GOAL_RUN] = open_run,           [GOAL_BEGIN] = draft,
        [GOAL_FINISH] = open_finish,     [GOAL_ABORT] = recover,
        [GOAL_ROLLBACK] = open_rollback,
    };
    if (course->step == STEP_NONE) { /* Every command begins by reading the record. */
        enter(course, openings[course->goal]);
        return course->step = STEP_READ;
    }
    if (failure != NULL && course->step != STEP_SAVE_ERROR) {
        course->error = *failure;
        stop(course);
    }
    course->now = now;
    course->step = STEP_NONE;
    while (course->step == STEP_NONE && course->phase != NULL) {
        const bool moved = course->phase(course);
        assert(moved);
    }
    return course->step;
}
