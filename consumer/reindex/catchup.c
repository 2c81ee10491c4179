#include "reindex/catchup.h"

#include "common/os/progress.h"
#include "reindex/live.h"

static bool await_marker(struct rebuild *rebuild, const struct pipeline *pipeline, int64_t depth,
                         int64_t deadline, struct error *error)
{
    struct progress progress;
    bool good = true;
    progress_begin(&progress, &rebuild->log, "catching up");
    for (struct pipeline_view view; good && !(view = pipeline_look(pipeline)).at_end;) {
        progress_show(&progress, (int64_t)stats_count_settled(view.stats), depth);
        good = (clock_now() < deadline || FAIL(error, "the last changes took too long to write")) &&
               rebuild_turn(rebuild, SECOND / 10, error) &&
               (!lock_is_lost(rebuild) || owner_confirm(rebuild, error));
    }
    progress_end(&progress);
    return good;
}

static bool catch_up_with(struct rebuild *rebuild, const struct queue_settings *live,
                          const char *into, int64_t deadline, struct error *error)
{
    const struct queue_settings copy = live_describe_copy(rebuild, live);
    struct pipeline_options options = {.queue = &copy, .parking = PARK_READABLE};
    struct queue_state state;
    struct pipeline *pipeline;
    if (!live_look_at_copy(rebuild, copy.name, &state, error) ||
        !live_mark_end(rebuild, copy.name, deadline, options.markers, error) ||
        (pipeline = rebuild_start_pipeline(rebuild, options, into, error)) == NULL)
        return false;
    const bool good = await_marker(rebuild, pipeline, state.ready, deadline, error);
    rebuild_end_pipeline(rebuild, pipeline);
    return good;
}

/* The background lane goes first, so that its copies do not overwrite live changes. */
bool catchup_apply(struct rebuild *rebuild, const char *into, int64_t deadline, struct error *error)
{
    static const enum lane lanes[] = {LANE_BACKGROUND, LANE_LIVE};
    const struct strings *names = &rebuild->record.live;
    for (size_t lane = 0; lane < COUNT_OF(lanes); lane++) {
        for (size_t i = 0; i < names->count; i++) {
            const struct queue_settings *live = live_settings(rebuild, names->items[i], error);
            if (live == NULL ||
                (live->lane == lanes[lane] && !catch_up_with(rebuild, live, into, deadline, error)))
                return false;
        }
    }
    return true;
}
