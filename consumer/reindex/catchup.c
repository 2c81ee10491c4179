/* Counting and applying the changes that wait in the catch-up queues. */
#include "common/os/progress.h"
#include "live/markers.h"
#include "reindex/steps.h"

static bool look_at_copy(struct runtime *runtime, const char *name, struct queue_state *state,
                         struct error *error)
{
    return runtime_look_at_queue(runtime, name, state, error) &&
           (state->exists ||
            FAIL(error, "the catch-up queue %s is gone, with the changes in it; " ABORT_ADVICE,
                 name));
}

bool catchup_has_queues(struct live live, bool *all, struct error *error)
{
    struct queue_state copy = {.exists = true};
    for (size_t i = 0; copy.exists && i < live.names.count; i++)
        if (!runtime_look_at_queue(live.runtime, live_catchup_name(live, live.names.items[i]),
                                   &copy, error))
            return false;
    *all = copy.exists;
    return true;
}

bool catchup_count(struct live live, int64_t *waiting, int64_t *parked, struct error *error)
{
    struct runtime *runtime = live.runtime;
    *waiting = *parked = 0;
    for (size_t i = 0; i < live.names.count; i++) {
        const char *name = live_catchup_name(live, live.names.items[i]);
        struct queue_state copy, dead;
        if (!look_at_copy(runtime, name, &copy, error) ||
            (!copy.counted && !runtime_count_queue(runtime, name, &copy, error)) ||
            !runtime_count_queue(runtime, arena_format(&runtime->arena, "%s.dead", name), &dead,
                                 error))
            return false;
        *waiting += copy.ready;
        *parked += dead.ready;
    }
    return true;
}

static bool await_marker(struct rebuild *rebuild, const struct pipeline *pipeline, int64_t depth,
                         int64_t deadline, struct error *error)
{
    struct progress progress;
    bool good = true;
    progress_begin(&progress, &rebuild->runtime->log, "catching up");
    for (struct pipeline_view view; good && !(view = pipeline_look(pipeline)).at_end;) {
        progress_show(&progress, (int64_t)stats_count_settled(view.stats), depth);
        good = (clock_now() < deadline || FAIL(error, "the last changes took too long to write")) &&
               runtime_turn(rebuild->runtime, SECOND / 10, error) &&
               (!lock_is_lost(&rebuild->lock) || owner_confirm(rebuild, error));
    }
    progress_end(&progress);
    return good;
}

static bool catch_up_with(struct rebuild *rebuild, const struct queue_settings *live,
                          const char *into, int64_t deadline, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    const struct queue_input input = {.terms = live_copy_terms(rebuild_live(rebuild), live),
                                      .is_copy = true};
    struct end_markers markers;
    struct queue_state state;
    struct pipeline_setup setup;
    struct pipeline *pipeline;
    if (!look_at_copy(runtime, input.terms.queue, &state, error) ||
        !markers_mark_end(runtime, input.terms.queue, deadline, &markers, error) ||
        !runtime_set_up_pipeline(runtime, live, into, &setup, error) ||
        (pipeline = pipeline_from_queue(runtime->loop, &setup, &input, error)) == NULL)
        return false;
    pipeline_end_at_markers(pipeline, markers.high, markers.low);
    const bool good = await_marker(rebuild, pipeline, state.ready, deadline, error);
    runtime_end_pipeline(runtime, pipeline);
    return good;
}

/* The background lane goes first, so that its copies do not overwrite live changes. */
bool catchup_apply(struct rebuild *rebuild, const char *into, int64_t deadline, struct error *error)
{
    static const enum lane lanes[] = {LANE_BACKGROUND, LANE_LIVE};
    const struct strings *names = &rebuild->record.live;
    for (size_t lane = 0; lane < COUNT_OF(lanes); lane++) {
        for (size_t i = 0; i < names->count; i++) {
            const struct queue_settings *live =
                live_settings(rebuild->runtime, names->items[i], error);
            if (live == NULL ||
                (live->lane == lanes[lane] && !catch_up_with(rebuild, live, into, deadline, error)))
                return false;
        }
    }
    return true;
}
