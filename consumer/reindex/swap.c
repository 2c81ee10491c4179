/* The steps of the moment when an index goes live: the hold, the clone, and the swap itself. */
#include <inttypes.h>

#include "common/os/loop.h"
#include "reindex/steps.h"

/* A request that the engine aimed at the old index just before the swap must still meet the block.
 */
#define BLOCK_GRACE SECOND

/* A rollback holds the queues that feed the index now, whatever the last rebuild copied. */
static bool find_held(struct rebuild *rebuild, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    const struct settings *settings = runtime->settings;
    struct strings *names = &rebuild->held.names;
    struct index_look live;
    rebuild->held = rebuild_live(rebuild);
    if (rebuild->course.goal != GOAL_ROLLBACK)
        return true;
    *names = (struct strings){
        .items = arena_alloc(&runtime->arena, settings->queue_count, sizeof(char *))};
    if (rebuild->options->shared.no_live)
        return true;
    bool good = runtime_look_at_names(runtime, &live, error), is_fed = false;
    for (size_t i = 0; good && runtime_has_broker(runtime) && i < settings->queue_count; i++) {
        const struct queue_settings *queue = &settings->queues[i];
        struct queue_state state = {0};
        is_fed |= runtime_is_fed_by(runtime, queue);
        if (runtime_is_fed_by(runtime, queue) && !strings_have(names, text_of(queue->group)))
            good = runtime_look_at_queue(runtime, queue->name, &state, error);
        if (state.exists)
            names->items[names->count++] = queue->group;
    }
    return good &&
           (is_fed || FAIL(error,
                           "the settings name no broker, or no live queue for %s, so changes "
                           "could be lost; give those that 'run' has, or --no-live if nothing is "
                           "live",
                           runtime->index));
}

static bool choose_hold(struct rebuild *rebuild, bool *by_block, struct error *error)
{
    const struct engine *engine = rebuild->runtime->engine;
    struct error obstacle;
    if (!find_held(rebuild, error) || !hold_find_obstacle(rebuild->held, &obstacle, error))
        return false;
    rebuild->course.seen.has_queues = rebuild->held.names.count > 0;
    *by_block = obstacle.text[0] != '\0';
    return !*by_block || engine->can_block_writes ||
           FAIL(error, "the consumers cannot be held for the swap: %s has no write block, and %s",
                engine->choice.title, obstacle.text);
}

static bool look_at_target(struct runtime *runtime, const char *target, struct observations *seen,
                           struct error *error)
{
    struct index_look look;
    if (!runtime_look_at_index(runtime, target, &look, error))
        return false;
    seen->target_identity = look.identity;
    seen->permit =
        arena_format(&runtime->arena, "%s-swap-%08" PRIx32, runtime->index,
                     (uint32_t)text_hash(text_of(runtime->process), (uint64_t)clock_now()));
    seen->retired_name =
        runtime->catalog.calls->retired_name(&runtime->catalog, &seen->live, target);
    return look.exists || FAIL(error, "the index %s is gone", target);
}

static enum change_result set_block(struct rebuild *rebuild, bool blocked, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    assert(rebuild->record.blocked[0] != '\0');
    return catalog->calls->block(catalog, rebuild->record.blocked, blocked, error);
}

static void warn_of_no_clone(const struct rebuild *rebuild, const struct error *cause)
{
    LOG(&rebuild->runtime->log, LOG_WARN,
        "the old index cannot be cloned, so there will be no rollback",
        FIELD_STRING("error", cause->text));
}

static bool block_for_clone(struct rebuild *rebuild, bool *refused, struct error *error)
{
    const enum change_result result = set_block(rebuild, true, error);
    *refused = result == CHANGE_REFUSED;
    if (*refused)
        warn_of_no_clone(rebuild, error);
    return result != CHANGE_UNKNOWN;
}

static const char *name_verb(const struct rebuild *rebuild)
{
    return rebuild->course.goal == GOAL_ROLLBACK ? "rollback" : "finish";
}

/* The steps that --hold-timeout limits. It counts from the first of them. */
static bool take_timed_step(struct rebuild *rebuild, enum step step, struct error *error)
{
    if (rebuild->hold_deadline == 0)
        rebuild->hold_deadline = clock_now() + rebuild->options->shared.hold_timeout;
    const int64_t deadline = rebuild->hold_deadline;
    bool good;
    if (step == STEP_HOLD_QUEUES)
        good = hold_take(&rebuild->hold, rebuild->held, deadline, error);
    else if (step == STEP_BLOCK)
        good = set_block(rebuild, true, error) == CHANGE_ACCEPTED;
    else if (step == STEP_BLOCK_FOR_CLONE)
        good = block_for_clone(rebuild, &rebuild->course.seen.block_refused, error);
    else if (step == STEP_APPLY_LAST)
        good = catchup_apply(rebuild, rebuild->record.new_index, deadline, error);
    else
        good = carry_last(rebuild, deadline, error);
    if (step == STEP_BLOCK)
        rebuild->blocked_at = clock_now();
    return good ||
           FAIL(error, "%s; nothing was swapped. Run '%s' again%s", error->text, name_verb(rebuild),
                clock_now() >= deadline ? ", perhaps with a longer --hold-timeout" : "");
}

/* The clone of an earlier try is out of date, so it is dropped first. */
static bool clone_live(struct rebuild *rebuild, struct observations *seen, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const char *name = rebuild->record.retired;
    struct error cause;
    if (!catalog->calls->drop(catalog, name, error))
        return false;
    const enum change_result result = catalog->calls->clone(catalog, &seen->live, name, &cause);
    if (result != CHANGE_REFUSED)
        return result == CHANGE_ACCEPTED ||
               FAIL(error, "cannot clone %s: %s", seen->live.name, cause.text);
    if (!catalog->calls->drop(catalog, name, error))
        return false;
    warn_of_no_clone(rebuild, &cause);
    seen->clone_refused = true;
    return true;
}

/* Someone may have lifted the block, or an earlier try's request to lift it may have landed late.
 */
static bool confirm_block(struct rebuild *rebuild, struct error *error)
{
    const char *name = rebuild->record.blocked;
    struct index_look blocked;
    return name[0] == '\0' ||
           (runtime_look_at_index(rebuild->runtime, name, &blocked, error) &&
            (blocked.is_blocked ||
             FAIL(error, "the write block on %s was lifted; nothing was swapped. Run '%s' again",
                  name, name_verb(rebuild))));
}

/* Counting refreshes, so the first search of the new index sees the last changes. */
static bool confirm_ready(struct rebuild *rebuild, struct error *error)
{
    int64_t count;
    return runtime_count_index(rebuild->runtime, rebuild->record.target, &count, error) &&
           (rebuild->course.goal == GOAL_ROLLBACK || checks_pass_new_index(rebuild, error)) &&
           runtime_turn(rebuild->runtime, 0, error) && owner_confirm(rebuild, error) &&
           confirm_block(rebuild, error) && hold_is_intact(&rebuild->hold, error);
}

static bool set_permit(struct rebuild *rebuild, bool granted, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const struct record *record = &rebuild->record;
    return catalog->calls->permit(catalog, record->target, record->permit, granted, error) ||
           FAIL_IN(error, "cannot %s the swap's permit", granted ? "make" : "revoke");
}

static void ask_for_swap(struct catalog *catalog, const struct record *record,
                         struct observations *seen)
{
    if (catalog->calls->swap(catalog, &seen->live, record->target, record->permit,
                             &seen->swap_error))
        error_set(&seen->swap_error, "the engine accepted it, but nothing changed");
}

/* Applying has no deadline here: stopping halfway would leave documents at older values. */
static bool mend_live(struct rebuild *rebuild, struct error *error)
{
    const int64_t deadline = clock_now() + rebuild->options->shared.hold_timeout;
    return hold_take(&rebuild->hold, rebuild_live(rebuild), deadline, error) &&
           catchup_apply(rebuild, rebuild->record.index, NEVER, error) &&
           hold_is_intact(&rebuild->hold, error);
}

/* If another process has taken the run over, the block may by now be that one's. */
static bool unblock(struct rebuild *rebuild, struct error *error)
{
    return (owner_is_named(rebuild, error) &&
            set_block(rebuild, false, error) == CHANGE_ACCEPTED) ||
           FAIL_IN(error, "%s still has its write block; run this again, or 'abort'",
                   rebuild->record.blocked);
}

bool swap_take_step(struct rebuild *rebuild, enum step step, struct error *error)
{
    struct observations *seen = &rebuild->course.seen;
    switch (step) {
    case STEP_CHOOSE_HOLD:
        return choose_hold(rebuild, &seen->by_block, error);
    case STEP_LOOK_AT_TARGET:
        return look_at_target(rebuild->runtime, rebuild->course.target, seen, error);
    case STEP_GRANT_PERMIT:
    case STEP_REVOKE_PERMIT:
        return set_permit(rebuild, step == STEP_GRANT_PERMIT, error);
    case STEP_HOLD_QUEUES:
    case STEP_BLOCK:
    case STEP_BLOCK_FOR_CLONE:
    case STEP_APPLY_LAST:
    case STEP_CARRY_LAST:
        return take_timed_step(rebuild, step, error);
    case STEP_CLONE:
        return clone_live(rebuild, seen, error);
    case STEP_CONFIRM_READY:
        return confirm_ready(rebuild, error);
    case STEP_SWAP:
        ask_for_swap(&rebuild->runtime->catalog, &rebuild->record, seen);
        return true;
    case STEP_CONFIRM_HOLD:
        return hold_is_intact(&rebuild->hold, error);
    case STEP_LOOK_FOR_COPIES:
        return catchup_has_queues(rebuild_live(rebuild), &seen->has_copies, error);
    case STEP_MEND_LIVE:
        return mend_live(rebuild, error);
    case STEP_AWAIT_STRAYS:
        loop_pause(rebuild->runtime->loop, BLOCK_GRACE);
        return true;
    case STEP_RELEASE_QUEUES:
        hold_release(&rebuild->hold);
        return true;
    default:
        assert(step == STEP_UNBLOCK);
        return unblock(rebuild, error);
    }
}
