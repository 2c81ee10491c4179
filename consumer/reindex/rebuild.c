/* Asks the course for each step, and has the step taken. */
#include "reindex/steps.h"

static bool save(struct rebuild *rebuild, enum run_state before, struct error *error)
{
    const struct record *record = &rebuild->record;
    if (!owner_save(rebuild, error))
        return false;
    if (record->state != before)
        LOG(&rebuild->runtime->log, LOG_INFO, "rebuild", FIELD_STRING("run", record->id),
            FIELD_STRING("state", run_state_name(record->state)));
    return true;
}

static bool take_step(struct rebuild *rebuild, enum step step, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    struct course *course = &rebuild->course;
    switch (step) {
    case STEP_READ:
        return owner_take_over(rebuild, error);
    case STEP_SAVE_ERROR:
        rebuild->record.error = course->error.text;
        runtime->catalog.client->patience = 0;
        return owner_write_record(rebuild, true, error);
    case STEP_REMARK:
        LOG(&runtime->log, course->remark_level, course->remark);
        return true;
    case STEP_LOOK:
        return runtime_look_at_index(runtime, runtime->index, &course->seen.live, error);
    default:
        return step <= STEP_LOAD              ? begin_take_step(rebuild, step, error)
               : step <= STEP_CHECK_CAUGHT_UP ? finish_take_step(rebuild, step, error)
               : step <= STEP_CHECK_CARRIED   ? carry_take_step(rebuild, step, error)
               : step <= STEP_UNBLOCK         ? swap_take_step(rebuild, step, error)
                                              : cleanup_take_step(rebuild, step, error);
    }
}

bool rebuild_pursue(struct rebuild *rebuild, enum goal goal, struct error *error)
{
    struct course *course = &rebuild->course;
    *course = (struct course){.goal = goal,
                              .options = rebuild->options,
                              .record = &rebuild->record,
                              .arena = &rebuild->runtime->arena};
    for (bool good = true;;) {
        const enum run_state before = rebuild->record.state;
        const enum step step = course_next(course, good ? NULL : error, clock_wall());
        if (step == STEP_NONE)
            break;
        good = step == STEP_SAVE ? save(rebuild, before, error) : take_step(rebuild, step, error);
    }
    assert(rebuild->hold.consumers == NULL);
    carry_close(&rebuild->carry);
    *error = course->error;
    return !course->failed;
}
