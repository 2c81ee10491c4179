/* The moment when the new index goes live, and what to do after dying in it. */
#include <string.h>

#include "common/loop.h"
#include "reindex/hold.h"
#include "reindex/live.h"

/* A request that the engine aimed at the old index just before the swap must still meet the block.
 */
#define BLOCK_GRACE SECOND

bool swap_intend(struct rebuild *rebuild, const struct index_look *old, const char *target,
                 enum run_state state, struct error *error)
{
    struct record *record = &rebuild->record;
    struct index_look look;
    if (!rebuild_look(rebuild, target, &look, error))
        return false;
    if (!look.exists)
        return FAIL(error, "the index %s is gone", target);
    record->target = target;
    record->target_identity = look.identity;
    record->retired = rebuild->catalog.calls->retired_name(old, target);
    return rebuild_save(rebuild, state, error);
}

/* The record is written first, which waits for any swap that the engine has accepted. */
bool swap_look(struct rebuild *rebuild, bool *swapped, struct error *error)
{
    struct index_look live;
    if (!rebuild_save(rebuild, rebuild->record.state, error) ||
        !rebuild_look(rebuild, rebuild->record.index, &live, error))
        return false;
    *swapped = strcmp(live.identity, rebuild->record.target_identity) == 0;
    return true;
}

bool swap_now(struct rebuild *rebuild, const struct index_look *old, struct error *error)
{
    struct error cause;
    bool swapped;
    if (rebuild->catalog.calls->swap(&rebuild->catalog, old, rebuild->record.target, &cause))
        error_set(&cause, "the engine accepted it, but nothing changed");
    return swap_look(rebuild, &swapped, error) &&
           (swapped || FAIL(error, "the swap failed: %s; run this again", cause.text));
}

/* Counting refreshes, so the first search of the new index sees the last changes. */
static bool get_ready(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    const char *new_index = rebuild->record.new_index;
    const int64_t deadline = clock_now() + rebuild->options->hold_timeout;
    int64_t count;
    if (!hold_take(rebuild, hold, deadline, error) ||
        !live_catch_up(rebuild, new_index, deadline, error))
        return FAIL(error, "%s; nothing was swapped. Run 'finish' again%s", error->text,
                    clock_now() >= deadline ? ", perhaps with a longer --hold-timeout" : "");
    return checks_pass_parked(rebuild, error) &&
           rebuild->catalog.calls->count(&rebuild->catalog, new_index, &count, error) &&
           hold_is_intact(hold, error);
}

static bool withdraw(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    return hold_release(rebuild, hold, error) && rebuild_save(rebuild, RUN_CATCHING_UP, error);
}

/* `kept` changes in the same write as the state, so it changes once. */
static bool conclude(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    if (rebuild->record.blocked[0] != '\0')
        loop_pause(rebuild->loop, BLOCK_GRACE);
    if (!hold_release(rebuild, hold, error))
        return false;
    finish_note_retired(rebuild, rebuild->record.retired);
    return rebuild_save(rebuild, RUN_CLEANING_UP, error);
}

/* After a failure whose outcome is unknown. A block stays, as the swap may yet happen. */
static bool let_go(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    struct error ignored;
    if (rebuild->record.blocked[0] != '\0')
        return FAIL(error, "%s. Writes to %s stay blocked until this is run again, or 'abort'",
                    error->text, rebuild->record.blocked);
    hold_release(rebuild, hold, &ignored);
    return false;
}

bool swap_under_hold(struct rebuild *rebuild, struct error *error)
{
    struct hold hold = {0};
    struct index_look old;
    struct error cause;
    if (!hold_choose(rebuild, &hold.kind, error) ||
        !rebuild_look(rebuild, rebuild->record.index, &old, error) ||
        !checks_allow_replacing(rebuild, &old, error))
        return false;
    rebuild->record.blocked = hold.kind == HOLD_BY_BLOCK && !old.is_blocked ? old.identity : "";
    if (!swap_intend(rebuild, &old, rebuild->record.new_index, RUN_SWAPPING, error))
        return false;
    if (!get_ready(rebuild, &hold, &cause))
        return withdraw(rebuild, &hold, error) && FAIL(error, "%s", cause.text);
    if (!swap_now(rebuild, &old, error) || !hold_is_intact(&hold, error))
        return let_go(rebuild, &hold, error);
    return conclude(rebuild, &hold, error);
}

/* A hold by priority ends with its process, perhaps before the swap took effect, and then some
 * changes went only to the old index. Replaying the rest of the copies mends that. Once begun it
 * has no deadline, because stopping halfway would leave documents at older values. */
static bool repair(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    return hold_take(rebuild, hold, clock_now() + rebuild->options->hold_timeout, error) &&
           live_catch_up(rebuild, rebuild->record.index, NEVER, error) &&
           hold_is_intact(hold, error);
}

bool swap_recover(struct rebuild *rebuild, struct error *error)
{
    struct hold hold = {0};
    bool swapped;
    if (rebuild->record.state != RUN_SWAPPING)
        return true;
    if (!swap_look(rebuild, &swapped, error))
        return false;
    if (!swapped)
        return withdraw(rebuild, &hold, error);
    if (rebuild->record.blocked[0] == '\0' &&
        (!hold_choose(rebuild, &hold.kind, error) ||
         (hold.kind == HOLD_BY_PRIORITY && !repair(rebuild, &hold, error))))
        return let_go(rebuild, &hold, error);
    return conclude(rebuild, &hold, error);
}
