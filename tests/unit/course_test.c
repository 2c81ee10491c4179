/* Walks every state of a rebuild. Each step may fail, lose its answer or be followed by a crash; a
 * swap may be refused or land late; and after each crash or end, any command may come next. */
#include "course_world.h"
#include "unit.h"

#include <stdlib.h>

#define SEEN_SLOTS ((size_t)1 << 20)
#define MAX_STEPS 100

/* How a state was reached, for the message of a failure. */
struct trail {
    const struct trail *before;
    const char *event;
    int number, outcome;
};

struct visit {
    struct moment moment;
    bool is_running;
    const struct trail *trail;
};

struct walk {
    struct arena arena;
    struct buffer pending; /* Of struct visit. */
    uint64_t *seen;        /* The hashes of the states so far. */
    size_t count;
    uint64_t steps, states; /* Those that have come up, a bit for each. */
};

static uint64_t hash_bytes(const void *data, size_t size, uint64_t hash)
{
    return text_hash((struct text){.data = data, .size = size}, hash);
}

static uint64_t hash_record(const struct record *record, uint64_t hash)
{
    const char *const strings[] = {record->id,      record->blocked,
                                   record->target,  record->target_identity,
                                   record->retired, record->permit};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        hash = text_hash(text_of(strings[i]), hash + i);
    for (size_t i = 0; i < record->kept.count; i++)
        hash = text_hash(text_of(record->kept.items[i]), hash);
    return hash_bytes(&record->state, sizeof(record->state),
                      hash + record->whole + 2 * (uint64_t)record->is_held);
}

static uint64_t hash_visit(const struct visit *visit)
{
    const struct moment *moment = &visit->moment;
    const struct course *course = &moment->course;
    const struct observations *seen = &course->seen;
    const uint64_t hash =
        hash_record(&moment->stored, hash_bytes(&moment->world, sizeof(moment->world), 0));
    if (!visit->is_running)
        return hash;
    const uint64_t process[] = {
        course->goal,
        course->step,
        (uintptr_t)course->phase,
        (uintptr_t)course->on_failure,
        course->taken,
        course->saved,
        course->failed,
        course->records_errors,
        moment->step_failed,
        seen->differs,
        seen->block_refused,
        seen->clone_refused,
        seen->live.is_blocked,
        (uintptr_t)seen->live.identity,
        (uintptr_t)seen->target_identity,
    };
    return hash_record(&moment->record, hash_bytes(process, sizeof(process), hash));
}

static void check_rules(const struct visit *visit)
{
    if (visit->moment.broken_rule == NULL)
        return;
    for (const struct trail *at = visit->trail; at != NULL; at = at->before)
        print_error("  after %s %d, outcome %d\n", at->event, at->number, at->outcome);
    fail_msg("a rule is broken: %s", visit->moment.broken_rule);
}

/* What must be true at every moment, as a crash may come at any. */
static void check_world(struct moment *moment)
{
    const struct world *world = &moment->world;
    const struct record *stored = &moment->stored;
    const uint8_t new_index = NEW_INDEX(world->runs);
    moment_require(moment,
                   world->blocked == 0 ||
                       ((stored->state == RUN_SWAPPING || stored->state == RUN_ROLLING_BACK) &&
                        moment_find(stored->blocked) == world->blocked),
                   "no block is left that the record does not name");
    moment_require(moment,
                   !world->has_permit ||
                       (stored->permit[0] != '\0' && run_state_is_open(stored->state)),
                   "no permit is left that the record does not name");
    moment_require(moment, run_state_is_open(stored->state) || !world->has_copies,
                   "no catch-up queue outlives its run");
    if (stored->state == RUN_CLEANING_UP)
        moment_require(moment, world->has_changes && !world->behind,
                       "no change is lost in silence");
    if (stored->state == RUN_FINISHED)
        moment_require(moment, stored->kept.count <= (size_t)moment->scene->options.keep,
                       "only --keep old indexes stay");
    if (stored->state == RUN_ABORTED && !world->went_live)
        moment_require(moment, world->under[new_index] == 0, "an abort leaves no new index");
    for (size_t i = 0; i < stored->kept.count; i++)
        for (size_t j = 0; j < i; j++)
            moment_require(moment, strcmp(stored->kept.items[i], stored->kept.items[j]) != 0,
                           "no old index is listed twice");
}

static void reach(struct walk *walk, struct visit *visit, struct trail trail)
{
    trail.before = visit->trail;
    visit->trail = &trail;
    check_world(&visit->moment);
    check_rules(visit);
    const uint64_t hash = hash_visit(visit) | 1;
    size_t slot = (hash >> 1) % SEEN_SLOTS;
    while (walk->seen[slot] != 0 && walk->seen[slot] != hash)
        slot = (slot + 1) % SEEN_SLOTS;
    if (walk->seen[slot] == 0) {
        assert_true(++walk->count < SEEN_SLOTS / 2);
        struct trail *kept = arena_alloc(&walk->arena, 1, sizeof(*kept));
        *kept = trail;
        visit->trail = kept;
        walk->seen[slot] = hash;
        buffer_append_item(&walk->pending, visit, sizeof(*visit));
    }
    visit->trail = trail.before;
}

static void start(struct moment *moment, enum goal goal)
{
    moment->record = (struct record){0};
    moment->step_failed = false;
    moment->course = (struct course){
        .goal = goal, .options = &moment->scene->options, .arena = moment->course.arena};
}

/* A moment is copied about, so the course is pointed at its record each time. */
static enum step next_step(struct moment *moment)
{
    static const struct error failure = {.text = "a step failed"};
    moment->course.record = &moment->record;
    return course_next(&moment->course, moment->step_failed ? &failure : NULL, 0);
}

static void check_end(struct moment *moment)
{
    const enum goal goal = moment->course.goal;
    const enum run_state state = moment->stored.state;
    moment_require(moment, !moment->world.queues_held, "a command releases the queues");
    if (moment->course.failed || moment->course.unchanged)
        return;
    moment_require(moment,
                   goal == GOAL_BEGIN      ? state == RUN_LOADING
                   : goal == GOAL_ABORT    ? !run_state_is_open(state)
                   : goal == GOAL_ROLLBACK ? state == RUN_ROLLED_BACK
                                           : state == RUN_FINISHED,
                   "a command that succeeds has reached its goal");
}

/* Runs the command with no fault. */
static void run_through(struct moment *moment, enum goal goal)
{
    size_t steps = 0;
    start(moment, goal);
    for (enum step step; steps < MAX_STEPS && (step = next_step(moment)) != STEP_NONE; steps++) {
        moment_take_step(moment, step, OUTCOME_DONE);
        check_world(moment);
    }
    moment_require(moment, steps < MAX_STEPS, "a command ends");
    check_end(moment);
}

/* The command that the refusal of any other would advise. */
static enum goal find_way_on(const struct moment *moment)
{
    const struct record *stored = &moment->stored;
    if (stored->state == RUN_ABORTING || stored->state == RUN_ROLLING_BACK)
        return stored->state == RUN_ABORTING ? GOAL_ABORT : GOAL_ROLLBACK;
    return stored->whole || stored->state == RUN_BEGINNING ? GOAL_RUN : GOAL_FINISH;
}

/* Once the faults cease, one command ends the run, whether it goes on or gives up. */
static void check_run_ends(const struct visit *rest)
{
    const struct moment *before = &rest->moment;
    const enum goal goals[] = {GOAL_ABORT, find_way_on(before)};
    if (!run_state_is_open(before->stored.state))
        return;
    const bool may_swap =
        before->scene->shape != SHAPE_CONCRETE || before->scene->options.replace_index;
    for (size_t i = 0; i < (may_swap ? COUNT_OF(goals) : 1); i++) {
        struct visit visit = *rest;
        struct moment *moment = &visit.moment;
        moment->world.loaded |= goals[i] == GOAL_FINISH;
        run_through(moment, goals[i]);
        moment_require(moment, !run_state_is_open(moment->stored.state), "each run ends");
        check_rules(&visit);
    }
}

/* Between commands, someone may run `load`, or move the alias back to an old index by hand. */
static void leave_rest(struct walk *walk, const struct visit *rest)
{
    const struct record *stored = &rest->moment.stored;
    struct visit next = *rest;
    walk->states |= UINT64_C(1) << stored->state;
    check_run_ends(rest);
    if (stored->state == RUN_LOADING) {
        next.moment.record = *stored;
        moment_take_step(&next.moment, STEP_LOAD, OUTCOME_DONE);
        reach(walk, &next, (struct trail){.event = "load"});
    }
    if (stored->state == RUN_CLEANING_UP && stored->kept.count > 0 &&
        rest->moment.scene->shape != SHAPE_TRADING) {
        struct world *world = &next.moment.world;
        const uint8_t oldest = world->under[moment_find(stored->kept.items[0])];
        world->live = oldest != 0 && !world->has_copies ? oldest : world->live;
        reach(walk, &next, (struct trail){.event = "moving the alias"});
    }
    for (enum goal goal = GOAL_RUN; goal <= GOAL_ROLLBACK; goal++) {
        next = *rest;
        next.is_running = true;
        start(&next.moment, goal);
        reach(walk, &next, (struct trail){.event = "goal", .number = (int)goal});
    }
}

/* The last run is kept for check_run_ends, which may need to begin one. */
static void leave_process(struct walk *walk, struct visit *visit)
{
    struct visit next = *visit;
    next.is_running = next.moment.world.queues_held = false;
    reach(walk, &next, (struct trail){.event = "a crash or the end"});
    const enum step step = next_step(&visit->moment);
    walk->steps |= UINT64_C(1) << step;
    if (step == STEP_NONE) {
        check_end(&visit->moment);
        check_rules(visit);
    }
    if (step == STEP_NONE || (step == STEP_DRAFT && visit->moment.world.runs == MAX_RUNS - 1))
        return;
    for (enum step_result outcome = OUTCOME_DONE; outcome < OUTCOME_COUNT; outcome++) {
        if (!moment_allows(step, outcome))
            continue;
        next = *visit;
        moment_take_step(&next.moment, step, outcome);
        reach(walk, &next,
              (struct trail){.event = "step", .number = (int)step, .outcome = (int)outcome});
    }
}

static void walk_scene(struct walk *walk, const struct scene *scene)
{
    struct visit visit = {.moment = moment_create(scene, &walk->arena)};
    walk->seen = memory_zeroed(SEEN_SLOTS, sizeof(*walk->seen));
    walk->count = 0;
    reach(walk, &visit, (struct trail){.event = "the start in shape", .number = (int)scene->shape});
    while (walk->pending.size > 0) {
        walk->pending.size -= sizeof(visit);
        memcpy(&visit, walk->pending.data + walk->pending.size, sizeof(visit));
        if (visit.moment.world.late_swap != 0) {
            struct visit landed = visit;
            moment_land_late_swap(&landed.moment);
            reach(walk, &landed, (struct trail){.event = "the late swap"});
        }
        if (visit.is_running)
            leave_process(walk, &visit);
        else
            leave_rest(walk, &visit);
    }
    free(walk->seen);
    buffer_free(&walk->pending);
    arena_free(&walk->arena);
}

TEST(no_fault_or_crash_breaks_a_rule_of_a_rebuild)
{
    static const struct scene scenes[] = {
        {.shape = SHAPE_ALIAS, .options.keep = 1},
        {.shape = SHAPE_ALIAS, .by_block = true, .options.keep = 0},
        {.shape = SHAPE_CONCRETE, .options = {.replace_index = true, .keep = 1}},
        {.shape = SHAPE_CONCRETE, .options = {.replace_index = true, .keep = 0}},
        {.shape = SHAPE_CONCRETE, .by_block = true, .options = {.replace_index = true, .keep = 1}},
        {.shape = SHAPE_CONCRETE, .options.keep = 1},
        {.shape = SHAPE_MISSING, .options = {.if_changed = true, .shared.no_live = true}},
        {.shape = SHAPE_TRADING, .options.keep = 1},
        {.shape = SHAPE_TRADING, .options = {.force = true, .keep = 1}},
    };
    struct walk walk = {0};
    for (size_t i = 0; i < COUNT_OF(scenes); i++)
        walk_scene(&walk, &scenes[i]);
    assert_int_equal(walk.steps, (UINT64_C(1) << STEP_COUNT) - 1);
    assert_int_equal(walk.states, (UINT64_C(1) << RUN_STATE_COUNT) - 1);
}
