#include "course_world.h"

#include <string.h>

static const char *const names[INDEX_COUNT] = {
    "", "first", "products-1", "products-2", "products-3", "clone-1", "clone-2", "clone-3",
};
/* Where names are traded, an identity is not a name. */
static const char *const births[INDEX_COUNT] = {"", "a", "b", "c", "d", "e", "f", "g"};

uint8_t moment_find(const char *name)
{
    uint8_t index = INDEX_COUNT - 1;
    while (index > 0 && strcmp(names[index], name) != 0)
        index--;
    return index;
}

struct moment moment_create(const struct scene *scene, struct arena *arena)
{
    struct moment moment = {.scene = scene, .course.arena = arena};
    struct error ignored;
    record_read(TEXT(""), arena, &moment.stored, &ignored);
    moment.stored.index = "products";
    if (scene->shape != SHAPE_MISSING)
        moment.world.live = FIRST_INDEX;
    if (scene->shape != SHAPE_TRADING)
        moment.world.under[FIRST_INDEX] = moment.world.live;
    return moment;
}

void moment_require(struct moment *moment, bool is_kept, const char *rule)
{
    if (!is_kept && moment->broken_rule == NULL)
        moment->broken_rule = rule;
}

static bool is_concrete(const struct moment *moment)
{
    return moment->scene->shape == SHAPE_CONCRETE && moment->world.live == FIRST_INDEX;
}

static const char *identify(const struct moment *moment, uint8_t documents)
{
    return (moment->scene->shape == SHAPE_TRADING ? births : names)[documents];
}

static bool are_consumers_held(const struct moment *moment)
{
    const struct world *world = &moment->world;
    return moment->scene->options.shared.no_live || world->queues_held ||
           (world->blocked != 0 && world->blocked == world->live);
}

static void swap_names(struct moment *moment, uint8_t target)
{
    struct world *world = &moment->world;
    const uint8_t old = world->live;
    world->late_swap = 0;
    if (world->under[target] == 0)
        return;
    if (is_concrete(moment))
        world->under[FIRST_INDEX] = world->blocked = 0;
    world->live = world->under[target];
    world->went_live |= world->live == NEW_INDEX(world->runs);
    if (moment->scene->shape == SHAPE_TRADING)
        world->under[target] = old;
}

void moment_land_late_swap(struct moment *moment)
{
    swap_names(moment, moment->world.late_swap);
}

static void look(struct moment *moment)
{
    const struct world *world = &moment->world;
    moment->course.seen.live = (struct index_look){
        .name = "products",
        .exists = world->live != 0,
        .is_concrete = is_concrete(moment),
        .is_blocked = world->live != 0 && world->blocked == world->live,
        .identity = identify(moment, world->live),
    };
}

static void drop(struct moment *moment, const char *name)
{
    uint8_t *documents = &moment->world.under[moment_find(name)];
    moment_require(moment, *documents == 0 || *documents != moment->world.live,
                   "the live index is never dropped");
    *documents = 0;
}

static void require_intent(struct moment *moment, enum run_state state)
{
    moment_require(
        moment, moment->stored.state == state && strcmp(moment->stored.id, moment->record.id) == 0,
        "an intent is recorded before it is acted on");
}

static void save(struct moment *moment)
{
    struct world *world = &moment->world;
    if (strcmp(moment->stored.id, moment->record.id) != 0) {
        moment_require(moment, !world->has_copies, "no catch-up queue is forgotten");
        moment_require(moment,
                       moment->stored.state != RUN_BEGINNING ||
                           world->under[NEW_INDEX(world->runs)] == 0,
                       "no unfinished index is forgotten");
        world->runs++;
        world->loaded = world->checked = world->durable = world->checked_again = false;
        world->has_changes = world->behind = world->went_live = false;
    }
    moment_require(
        moment, moment->stored.state != RUN_ROLLED_BACK || moment->record.state != RUN_ROLLING_BACK,
        "a second rollback does not roll forward");
    moment->stored = moment->record;
}

static void draft(struct moment *moment)
{
    static const char *const ids[MAX_RUNS] = {"1", "2", "3"};
    struct record *record = &moment->record;
    record_start_run(record, ids[moment->world.runs], 0, moment->course.arena);
    record->whole = moment->course.goal == GOAL_RUN;
    record->live.count = !moment->scene->options.shared.no_live;
    look(moment);
}

static void load(struct moment *moment)
{
    struct world *world = &moment->world;
    require_intent(moment, RUN_LOADING);
    moment_require(moment, world->has_copies, "changes are copied before the source is read");
    moment_require(moment, !world->has_changes, "no load overwrites a live change");
    world->loaded = true;
    world->checked = false;
}

static void apply_changes(struct moment *moment)
{
    struct world *world = &moment->world;
    moment_require(moment, world->has_copies, "the catch-up queues outlive their use");
    moment_require(moment, moment->stored.state >= RUN_CATCHING_UP,
                   "loads are barred before any catch-up");
    world->has_changes = true;
    world->behind = false;
    world->lacks_carried = true; /* A copy may have undone a carried document. */
}

static void carry(struct moment *moment)
{
    const bool rolls_back = moment->course.goal == GOAL_ROLLBACK;
    moment_require(moment, !rolls_back || !moment->scene->options.force, "--force carries nothing");
    moment_require(moment,
                   rolls_back ? moment->stored.state == RUN_ROLLING_BACK
                              : moment->stored.state >= RUN_CATCHING_UP,
                   "no load overwrites a carried change");
    moment->world.lacks_carried = moment->world.has_last_checks = false;
}

static enum run_state state_of_swap(const struct moment *moment)
{
    return moment->course.goal == GOAL_ROLLBACK ? RUN_ROLLING_BACK : RUN_SWAPPING;
}

static void look_at_target(struct moment *moment)
{
    struct observations *seen = &moment->course.seen;
    const uint8_t target = moment_find(moment->course.target);
    seen->target_identity = identify(moment, moment->world.under[target]);
    moment_require(moment, !moment->world.has_permit, "no permit serves for two swaps");
    seen->permit = "permit";
    seen->retired_name = moment->scene->shape == SHAPE_TRADING ? names[target]
                         : seen->live.is_concrete              ? names[CLONE(moment->world.runs)]
                                                               : seen->live.identity;
    moment->step_failed |= moment->world.under[target] == 0;
}

static void check_swap(struct moment *moment)
{
    const struct world *world = &moment->world;
    const uint8_t clone = moment_find(moment->stored.retired);
    require_intent(moment, state_of_swap(moment));
    if (moment->course.goal == GOAL_ROLLBACK ? moment->scene->options.force
                                             : world->live == NEW_INDEX(world->runs))
        return;
    moment_require(moment, are_consumers_held(moment), "no swap without a hold");
    moment_require(moment, !world->lacks_carried, "no swap without the carried changes");
    moment_require(moment, world->has_last_checks, "no swap over a gap or a refusal");
    if (moment->course.goal == GOAL_ROLLBACK)
        return;
    moment_require(moment, world->loaded && world->checked && world->checked_again,
                   "no swap without the checks");
    moment_require(moment, !is_concrete(moment) || moment->scene->options.replace_index,
                   "only --replace-index lets a swap delete an index");
    moment_require(moment, world->durable, "no swap before the new index is durable");
    moment_require(moment, !world->behind, "no swap without the last changes");
    moment_require(moment, !is_concrete(moment) || clone == 0 || world->under[clone] != 0,
                   "no swap without the clone that the record promises");
}

/* An alias is moved only from the index that the process last saw. */
static void swap(struct moment *moment, enum step_result outcome)
{
    const struct observations *seen = &moment->course.seen;
    const uint8_t target = moment_find(moment->record.target);
    moment_require(moment, moment->world.has_permit, "no swap without a permit");
    check_swap(moment);
    if (moment->scene->shape != SHAPE_TRADING &&
        strcmp(seen->live.identity, names[moment->world.live]) != 0)
        outcome = OUTCOME_FAILED;
    if (outcome == OUTCOME_DONE || outcome == OUTCOME_ANSWER_LOST)
        swap_names(moment, target);
    if (outcome == OUTCOME_LATE)
        moment->world.late_swap = target;
}

static void block(struct moment *moment)
{
    require_intent(moment, state_of_swap(moment));
    moment->world.blocked = moment->world.under[moment_find(moment->record.blocked)];
}

static void clone_live(struct moment *moment, bool refused)
{
    const uint8_t clone = moment_find(moment->record.retired);
    moment_require(moment, !is_concrete(moment) || moment->world.blocked == FIRST_INDEX,
                   "only a blocked index is cloned");
    moment->world.under[clone] = refused ? 0 : clone;
    moment->course.seen.clone_refused = refused;
}

static void take_swap_step(struct moment *moment, enum step step, bool refused)
{
    struct world *world = &moment->world;
    struct observations *seen = &moment->course.seen;
    if (step == STEP_CHOOSE_HOLD) {
        seen->by_block = moment->scene->by_block;
        seen->has_queues = !moment->scene->options.shared.no_live;
    }
    if (step == STEP_LOOK_AT_TARGET)
        look_at_target(moment);
    if (step == STEP_HOLD_QUEUES || step == STEP_MEND_LIVE) {
        moment_require(moment, !moment->scene->by_block,
                       "queues are taken over only where they can be");
        world->queues_held = true;
    }
    if (step == STEP_BLOCK_FOR_CLONE)
        seen->block_refused = refused;
    if (step == STEP_BLOCK || (step == STEP_BLOCK_FOR_CLONE && !refused))
        block(moment);
    if (step == STEP_APPLY_LAST || step == STEP_MEND_LIVE)
        apply_changes(moment);
    if (step == STEP_CARRY || step == STEP_CARRY_LAST)
        carry(moment);
    if (step == STEP_CHECK_SPAN)
        world->has_last_checks = (moment->course.taken >> STEP_CHECK_CARRIED & 1) != 0;
    if (step == STEP_CLONE)
        clone_live(moment, refused);
    if (step == STEP_LOOK_FOR_COPIES)
        seen->has_copies = world->has_copies;
    if (step == STEP_GRANT_PERMIT || step == STEP_REVOKE_PERMIT)
        world->has_permit = step == STEP_GRANT_PERMIT;
    if (step == STEP_REVOKE_PERMIT)
        world->late_swap = 0;
    if (step == STEP_RELEASE_QUEUES)
        world->queues_held = false;
    if (step == STEP_UNBLOCK && world->blocked == moment_find(moment->record.blocked))
        world->blocked = 0;
}

static void take_step(struct moment *moment, enum step step, bool refused)
{
    struct world *world = &moment->world;
    const struct record *record = &moment->record;
    switch (step) {
    case STEP_READ:
        moment->record = moment->stored;
        break;
    case STEP_SAVE:
    case STEP_SAVE_ERROR:
        save(moment);
        break;
    case STEP_REMARK: /* Whoever has been told to republish the changes has them. */
        world->behind &= strstr(moment->course.remark, "may lack changes") == NULL;
        break;
    case STEP_LOOK:
        look(moment);
        break;
    case STEP_COMPARE:
        moment->course.seen.differs = world->live <= FIRST_INDEX;
        break;
    case STEP_DRAFT:
        draft(moment);
        break;
    case STEP_CREATE_INDEX:
        require_intent(moment, RUN_BEGINNING);
        world->under[NEW_INDEX(world->runs)] = NEW_INDEX(world->runs);
        break;
    case STEP_COPY_CHANGES:
        require_intent(moment, RUN_BEGINNING);
        world->has_copies = true;
        break;
    case STEP_LOAD:
        load(moment);
        break;
    case STEP_CHECK_LOADED:
        require_intent(moment, RUN_CHECKING);
        world->checked = world->loaded;
        moment->step_failed |= !world->loaded;
        break;
    case STEP_CATCH_UP:
        apply_changes(moment);
        break;
    case STEP_STOP_COPYING:
    case STEP_DISCARD_COPIES:
        world->has_copies = false;
        break;
    default:
        world->durable |= step == STEP_MAKE_DURABLE;
        world->checked_again |= step == STEP_CHECK_CAUGHT_UP && world->has_changes;
        if (step >= STEP_DROP_NEW)
            drop(moment, step == STEP_DROP_NEW     ? record->new_index
                         : step == STEP_DROP_CLONE ? names[CLONE(world->runs)]
                                                   : record->kept.items[0]);
        take_swap_step(moment, step, refused);
    }
}

bool moment_allows(enum step step, enum step_result outcome)
{
    if (outcome == OUTCOME_REFUSED)
        return step == STEP_CLONE || step == STEP_BLOCK_FOR_CLONE;
    if (outcome == OUTCOME_DONE || step == STEP_SWAP)
        return true;
    return outcome != OUTCOME_LATE && step != STEP_RELEASE_QUEUES && step != STEP_REMARK &&
           step != STEP_AWAIT_STRAYS;
}

/* The live consumers store a change before each step, unless they are held. */
void moment_take_step(struct moment *moment, enum step step, enum step_result outcome)
{
    struct world *world = &moment->world;
    world->behind |=
        world->has_copies && !are_consumers_held(moment) && world->live != NEW_INDEX(world->runs);
    world->lacks_carried |= !are_consumers_held(moment);
    moment->step_failed =
        step != STEP_SWAP && (outcome == OUTCOME_FAILED || outcome == OUTCOME_ANSWER_LOST);
    if (step == STEP_SWAP)
        swap(moment, outcome);
    else if (outcome != OUTCOME_FAILED)
        take_step(moment, step, outcome == OUTCOME_REFUSED);
}
