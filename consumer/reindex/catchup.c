/* Counting and applying the changes that wait in the catch-up queues. */
#include "common/os/progress.h"
#include "live/markers.h"
#include "reindex/steps.h"
#include "settings/writes.h"

#define MARKER_PATIENCE (2 * SECOND)

/* A catch-up queue, in one round of catching up. */
struct copy {
    const struct queue_settings *live;
    const char *name;
    struct queue_state state;
    struct end_markers markers;
    int64_t mark_again_at;
};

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
    const char *unbound;
    if (!live_find_unbound(live, &unbound, error))
        return false;
    *all = copy.exists && unbound == NULL;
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
    return live_check_bound(live, "run 'bulkhop reindex abort', and start again", error);
}

/* A policy that limits the queue's length drops markers too. Going on is safe only where the
 * journal has the changes that it has dropped. */
static bool keep_marked(struct rebuild *rebuild, struct copy *copy, struct pipeline_view view,
                        int64_t deadline, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    if (!rebuild->carry.is_covered || clock_now() < copy->mark_again_at)
        return true;
    const bool is_overdue =
        view.subscribed &&
        (view.unacked == 0 || stats_count_settled(view.stats) >= copy->state.ready);
    copy->mark_again_at = clock_now() + MARKER_PATIENCE;
    return !is_overdue ||
           (markers_send(runtime, copy->name, copy->markers.high, MARKER_HIGH, deadline, error) &&
            markers_send(runtime, copy->name, copy->markers.low, MARKER_LOW, deadline, error));
}

static bool await_marker(struct rebuild *rebuild, const struct pipeline *pipeline,
                         struct copy *copy, int64_t deadline, struct error *error)
{
    struct progress progress;
    bool good = true;
    progress_begin(&progress, &rebuild->runtime->log, "catching up");
    copy->mark_again_at = clock_now() + MARKER_PATIENCE;
    for (struct pipeline_view view; good && !(view = pipeline_look(pipeline)).at_end;) {
        progress_show(&progress, (int64_t)stats_count_settled(view.stats), copy->state.ready);
        good = (view.failure == NULL || FAIL(error, "%s; " ABORT_ADVICE, view.failure)) &&
               (clock_now() < deadline || FAIL(error, "the last changes took too long to write")) &&
               keep_marked(rebuild, copy, view, deadline, error) &&
               runtime_turn(rebuild->runtime, SECOND / 10, error) &&
               (!lock_is_lost(&rebuild->lock) || owner_confirm(rebuild, error));
    }
    progress_end(&progress);
    return good;
}

static bool mark_end(struct rebuild *rebuild, struct copy *copy, int64_t deadline,
                     struct error *error)
{
    copy->name = live_catchup_name(rebuild_live(rebuild), copy->live->group);
    return look_at_copy(rebuild->runtime, copy->name, &copy->state, error) &&
           markers_mark_end(rebuild->runtime, copy->name, deadline, &copy->markers, error);
}

/* Each round gives back, unwritten, what it was sent past its markers. That is no cause for doubt.
 */
static bool catch_up_with(struct rebuild *rebuild, struct copy *copy, const char *into,
                          int64_t deadline, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    const struct queue_input input = {
        .terms = live_copy_terms(rebuild_live(rebuild), copy->live),
        .copied_since = rebuild->record.began_at,
        .leaves_dated = strings_have(&rebuild->carry.judged, text_of(copy->live->group)),
        .vouched_until = rebuild->has_caught_up ? NEVER : 0};
    struct pipeline_setup setup;
    struct pipeline *pipeline;
    if (!runtime_set_up_pipeline(runtime, copy->live, into, &setup, error))
        return false;
    setup.journal = rebuild->carry.journal;
    setup.copies_for = rebuild->record.new_index;
    if ((pipeline = pipeline_from_queue(runtime->loop, &setup, &input, error)) == NULL)
        return false;
    pipeline_end_at_markers(pipeline, copy->markers.high, copy->markers.low);
    const bool good = await_marker(rebuild, pipeline, copy, deadline, error);
    runtime_end_pipeline(runtime, pipeline);
    return good;
}

/* The background lane goes first, so that its copies do not overwrite live changes. */
static bool goes_before(const struct queue_settings *a, const struct queue_settings *b)
{
    return a->lane != b->lane ? a->lane == LANE_BACKGROUND
                              : writes_find_turn(a) < writes_find_turn(b);
}

/* Queues that are equal keep the order of the settings. */
static bool list_copies(struct live live, struct copy *copies, struct error *error)
{
    for (size_t i = 0; i < live.names.count; i++) {
        const struct queue_settings *queue =
            live_settings(live.runtime, live.names.items[i], error);
        size_t at = i;
        if (queue == NULL)
            return false;
        for (; at > 0 && goes_before(queue, copies[at - 1].live); at--)
            copies[at] = copies[at - 1];
        copies[at] = (struct copy){.live = queue};
    }
    return true;
}

/* The ends are marked in the reverse order. So a stock count that this round applies has its
 * product in this round too, even if both were published while the markers went out. */
bool catchup_apply(struct rebuild *rebuild, const char *into, int64_t deadline, struct error *error)
{
    const size_t count = rebuild->record.live.count;
    struct copy *copies = arena_alloc(&rebuild->runtime->arena, count, sizeof(*copies));
    bool good = list_copies(rebuild_live(rebuild), copies, error);
    for (size_t i = count; good && i > 0; i--)
        good = mark_end(rebuild, &copies[i - 1], deadline, error);
    for (size_t i = 0; good && i < count; i++)
        good = catch_up_with(rebuild, &copies[i], into, deadline, error);
    rebuild->has_caught_up = good;
    return good;
}
