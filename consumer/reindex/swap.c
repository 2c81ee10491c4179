/* The moment when the new index goes live, and what to do after dying in it. */
#include <string.h>

#include "common/os/loop.h"
#include "reindex/steps.h"

/* A request that the engine aimed at the old index just before the swap must still meet the block.
 */
#define BLOCK_GRACE SECOND

bool swap_choose_hold(struct rebuild *rebuild, bool *by_block, struct error *error)
{
    struct error obstacle;
    if (!hold_find_obstacle(rebuild_live(rebuild), &obstacle, error))
        return false;
    *by_block = obstacle.text[0] != '\0';
    return !*by_block || rebuild->runtime->engine->can_block_writes ||
           FAIL(error, "the consumers cannot be held for the swap: %s has no write block, and %s",
                rebuild->runtime->engine->choice.title, obstacle.text);
}

static bool take_hold(struct rebuild *rebuild, struct hold *hold, bool by_block, int64_t deadline,
                      struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    if (!by_block)
        return hold_take(hold, rebuild_live(rebuild), deadline, error);
    return rebuild->record.blocked[0] == '\0' ||
           catalog->calls->block(catalog, rebuild->record.blocked, true, error) == CHANGE_ACCEPTED;
}

static bool end_hold(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    hold_release(hold);
    if (rebuild->record.blocked[0] == '\0')
        return true;
    /* The block may by now be a successor's. */
    if (!owner_is_named(rebuild, error) ||
        catalog->calls->block(catalog, rebuild->record.blocked, false, error) != CHANGE_ACCEPTED)
        return FAIL_IN(error, "%s still has its write block; run this again, or 'abort'",
                       rebuild->record.blocked);
    rebuild->record.blocked = "";
    return true;
}

bool swap_intend(struct rebuild *rebuild, const struct index_look *old, const char *target,
                 enum run_state state, struct error *error)
{
    struct record *record = &rebuild->record;
    struct index_look look;
    if (!runtime_look_at_index(rebuild->runtime, target, &look, error))
        return false;
    if (!look.exists)
        return FAIL(error, "the index %s is gone", target);
    record->target = target;
    record->target_identity = look.identity;
    record->retired = old->is_concrete && rebuild->options->keep == 0
                          ? ""
                          : rebuild->runtime->catalog.calls->retired_name(
                                &rebuild->runtime->catalog, old, target);
    return rebuild_save(rebuild, state, error);
}

/* The record is written first, which waits for any swap that the engine has accepted. */
bool swap_look(struct rebuild *rebuild, bool *swapped, struct error *error)
{
    struct index_look live;
    if (!rebuild_save(rebuild, rebuild->record.state, error) ||
        !runtime_look_at_index(rebuild->runtime, rebuild->record.index, &live, error))
        return false;
    *swapped = strcmp(live.identity, rebuild->record.target_identity) == 0;
    return true;
}

bool swap_now(struct rebuild *rebuild, const struct index_look *old, bool *refused,
              struct error *error)
{
    struct error cause;
    bool swapped;
    *refused = false;
    const enum change_result result = rebuild->runtime->catalog.calls->swap(
        &rebuild->runtime->catalog, old, rebuild->record.target, &cause);
    if (result == CHANGE_ACCEPTED)
        error_set(&cause, "the engine accepted it, but nothing changed");
    if (!swap_look(rebuild, &swapped, error))
        return false;
    *refused = !swapped && result == CHANGE_REFUSED;
    return swapped || FAIL(error, "the swap failed: %s; run this again, or 'abort'", cause.text);
}

static bool forgo_clone(struct rebuild *rebuild, const struct error *cause, struct error *error)
{
    LOG(&rebuild->runtime->log, LOG_WARN,
        "the old index cannot be cloned, so there will be no rollback",
        FIELD_STRING("error", cause->text));
    rebuild->record.retired = "";
    return rebuild_save(rebuild, RUN_SWAPPING, error);
}

/* It comes before the last changes are applied, as swap_recover expects of any block. */
static bool block_for_clone(struct rebuild *rebuild, bool by_block, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct error cause;
    if (by_block || rebuild->record.blocked[0] == '\0')
        return true;
    const enum change_result result =
        catalog->calls->block(catalog, rebuild->record.blocked, true, &cause);
    if (result != CHANGE_REFUSED)
        return result == CHANGE_ACCEPTED || FAIL(error, "%s", cause.text);
    rebuild->record.blocked = "";
    return forgo_clone(rebuild, &cause, error);
}

/* The swap deletes a concrete index, as --replace-index allows, so only a clone leaves a way back.
 */
static bool keep_clone(struct rebuild *rebuild, const struct index_look *old, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const char *name = rebuild->record.retired;
    struct error cause;
    if (!old->is_concrete || name[0] == '\0')
        return true;
    if (!catalog->calls->drop(catalog, name, error)) /* That of an earlier try is out of date. */
        return false;
    const enum change_result result = catalog->calls->clone(catalog, old, name, &cause);
    if (result != CHANGE_REFUSED)
        return result == CHANGE_ACCEPTED ||
               FAIL(error, "cannot clone %s: %s", old->name, cause.text);
    return catalog->calls->drop(catalog, name, error) && forgo_clone(rebuild, &cause, error);
}

/* Counting refreshes, so the first search of the new index sees the last changes. */
static bool get_ready(struct rebuild *rebuild, struct hold *hold, bool by_block,
                      const struct index_look *old, struct error *error)
{
    const char *new_index = rebuild->record.new_index;
    const int64_t deadline = clock_now() + rebuild->options->shared.hold_timeout;
    int64_t count;
    if (!take_hold(rebuild, hold, by_block, deadline, error) ||
        !block_for_clone(rebuild, by_block, error) ||
        !catchup_apply(rebuild, new_index, deadline, error))
        return FAIL(error, "%s; nothing was swapped. Run 'finish' again%s", error->text,
                    clock_now() >= deadline ? ", perhaps with a longer --hold-timeout" : "");
    return checks_pass_parked(rebuild, error) && keep_clone(rebuild, old, error) &&
           rebuild->runtime->catalog.calls->count(&rebuild->runtime->catalog, new_index, &count,
                                                  error) &&
           runtime_turn(rebuild->runtime, 0, error) && owner_confirm(rebuild, error) &&
           hold_is_intact(hold, error);
}

static bool withdraw(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    return end_hold(rebuild, hold, error) && rebuild_save(rebuild, RUN_CATCHING_UP, error);
}

/* `kept` changes in the same write as the state, so it changes once. */
static bool conclude(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    if (rebuild->record.blocked[0] != '\0')
        loop_pause(rebuild->runtime->loop, BLOCK_GRACE);
    if (!end_hold(rebuild, hold, error))
        return false;
    record_note_retired(&rebuild->record, rebuild->record.retired, &rebuild->runtime->arena);
    return rebuild_save(rebuild, RUN_CLEANING_UP, error);
}

/* After a failure whose outcome is unknown. A block stays, as the swap may yet happen. */
static bool let_go(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    hold_release(hold);
    return rebuild->record.blocked[0] != '\0' &&
           FAIL(error, "%s. Writes to %s stay blocked until this is run again, or 'abort'",
                error->text, rebuild->record.blocked);
}

static bool hold_and_swap(struct rebuild *rebuild, struct hold *hold, bool by_block,
                          const struct index_look *old, struct error *error)
{
    struct error cause;
    bool refused = true; /* Or not even asked for. */
    if (get_ready(rebuild, hold, by_block, old, &cause) &&
        swap_now(rebuild, old, &refused, &cause) && hold_is_intact(hold, &cause))
        return conclude(rebuild, hold, error);
    *error = cause;
    if (!refused)
        return let_go(rebuild, hold, error);
    return withdraw(rebuild, hold, error) && FAIL(error, "%s", cause.text);
}

bool swap_under_hold(struct rebuild *rebuild, struct error *error)
{
    struct record *record = &rebuild->record;
    struct hold hold = {0};
    struct index_look old;
    bool by_block;
    if (!swap_choose_hold(rebuild, &by_block, error) ||
        !runtime_look_at_index(rebuild->runtime, record->index, &old, error))
        return false;
    if (old.exists && strcmp(old.identity, record->target_identity) == 0)
        return swap_recover(rebuild, error);
    if (!checks_not_yet_live(rebuild, &old, error) || !checks_allow_replacing(rebuild, &old, error))
        return false;
    const bool clones = old.is_concrete && rebuild->options->keep > 0;
    record->blocked = (by_block || clones) && !old.is_blocked ? old.identity : "";
    return swap_intend(rebuild, &old, record->new_index, RUN_SWAPPING, error) &&
           hold_and_swap(rebuild, &hold, by_block, &old, error);
}

/* A hold by priority ends with its process, perhaps before the swap took effect, and then some
 * changes went only to the old index. Replaying the rest of the copies mends that. Once begun it
 * has no deadline, because stopping halfway would leave documents at older values. */
static bool repair(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    bool copied, by_block;
    if (!swap_choose_hold(rebuild, &by_block, error) ||
        !catchup_has_queues(rebuild, &copied, error))
        return false;
    if (by_block || !copied) {
        LOG(&rebuild->runtime->log, LOG_WARN,
            "the new index is live, but may lack changes from just before the swap; republish "
            "them");
        return true;
    }
    return take_hold(rebuild, hold, by_block, clock_now() + rebuild->options->shared.hold_timeout,
                     error) &&
           catchup_apply(rebuild, rebuild->record.index, NEVER, error) &&
           hold_is_intact(hold, error);
}

bool swap_recover(struct rebuild *rebuild, struct error *error)
{
    const struct record *record = &rebuild->record;
    const bool withdrawn = record->state == RUN_CATCHING_UP && record->target_identity[0] != '\0';
    struct hold hold = {0};
    bool swapped;
    if (record->state != RUN_SWAPPING && !withdrawn)
        return true;
    if (!swap_look(rebuild, &swapped, error))
        return false;
    if (!swapped)
        return withdrawn || withdraw(rebuild, &hold, error);
    if (record->blocked[0] == '\0' && !repair(rebuild, &hold, error))
        return let_go(rebuild, &hold, error);
    return conclude(rebuild, &hold, error);
}
