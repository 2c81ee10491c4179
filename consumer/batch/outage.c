/* What becomes of the messages on paths that fail. They are held while the others go on, and in the
 * end go back to the queue, or are parked. */
#include "batch/state.h"

struct load {
    size_t messages, bytes;
    bool any_down;
};

void outage_on_down(struct window *window, const struct operation *operation, struct text error,
                    int64_t now)
{
    struct path *path = paths_add(window, operation);
    path->others_work &= path->state == PATH_DOWN;
    path->error.size = 0;
    buffer_append(&path->error, error);
    blame_release_control(window, path);
    paths_fail(window, path, PATH_DOWN, now);
}

void outage_on_success(struct window *window, const struct operation *operation,
                       const struct verdict *verdict)
{
    const bool changed = verdict->kind == VERDICT_STORED && verdict->drop == DROP_NONE;
    LIST_EACH (link, &window->paths) {
        struct path *path = CONTAINER_OF(link, struct path, link);
        path->others_work |= changed && !text_equal(path->index, operation->index);
        if (path_takes(path, operation) &&
            (path->state == PATH_DOWN || verdict->kind != VERDICT_REFUSED)) {
            path->state = PATH_WORKING;
            path->resume_at = 0;
        }
    }
}

static void forget_unused_paths(struct window *window)
{
    LIST_EACH (link, &window->unresolved) {
        const struct write *write = CONTAINER_OF(link, struct write, in_window);
        struct path *path = paths_find(window, write->operation);
        if (path != NULL)
            path->in_use |= path->state == PATH_DOWN || write->suspected_at != NEVER;
    }
    LIST_EACH (link, &window->paths) {
        struct path *path = CONTAINER_OF(link, struct path, link);
        if (path->in_use || path->control != NULL)
            path->in_use = false;
        else
            paths_remove(path);
    }
    window->holding = paths_failing_since(window) != NEVER;
}

static bool is_only_failing_index(const struct window *window, const struct path *path)
{
    LIST_EACH (link, &window->paths) {
        const struct path *other = CONTAINER_OF(link, struct path, link);
        if (other->state != PATH_WORKING && !text_equal(other->index, path->index))
            return false;
    }
    return true;
}

/* Where several indexes fail and none works, it is the engine that is down. */
static bool may_park(const struct window *window, const struct path *path)
{
    return window->options.failure.index_down == INDEX_DOWN_PARK &&
           window->options.several_indexes && path->state == PATH_DOWN &&
           (path->others_work || is_only_failing_index(window, path));
}

static bool waits_for_index(const struct window *window, const struct entry *entry)
{
    for (size_t i = 0; entry->unresolved > 0 && i < entry->plan->count; i++) {
        const struct write *write = &entry->writes[i];
        const struct path *path = write->queue ? paths_find(window, write->operation) : NULL;
        if (path != NULL && path->state == PATH_DOWN)
            return true;
    }
    return false;
}

/* A stored message that is still here is held too, behind one that shares a document with it. */
static struct load measure_held(const struct window *window)
{
    struct load held = {0};
    LIST_EACH (batch, &window->batches) {
        LIST_EACH (link, &CONTAINER_OF(batch, struct batch, link)->entries) {
            const struct entry *entry = CONTAINER_OF(link, struct entry, in_batch);
            const bool waits = waits_for_index(window, entry);
            held.any_down |= waits;
            held.messages += waits || entry->done;
            held.bytes += waits || entry->done ? batches_entry_bytes(entry) : 0;
        }
    }
    return held;
}

/* Returns whether any path parks. */
static bool decide(struct window *window, const struct load *held)
{
    const struct window_options *options = &window->options;
    const bool crowded = 2 * held->messages >= options->prefetch ||
                         2 * held->bytes >= (size_t)options->batch.max_memory;
    bool any = false;
    LIST_EACH (link, &window->paths) {
        struct path *path = CONTAINER_OF(link, struct path, link);
        const int64_t failed_for = path->failed_at - path->failing_since;
        path->parks = may_park(window, path) && (crowded || failed_for >= paths_patience(window));
        any |= path->parks;
        if (path->state != PATH_WORKING && !path->parks && failed_for >= options->failure.retry_for)
            window->outage_expired |=
                path->state == PATH_DOWN || !blame_has_few_suspects(window, path);
    }
    return any;
}

static void park(struct window *window)
{
    LIST_EACH (link, &window->unresolved) {
        struct write *write = CONTAINER_OF(link, struct write, in_window);
        const struct path *path = paths_find(window, write->operation);
        if (path == NULL || !path->parks || write->queue->busy)
            continue;
        write->entry->batch->report.refused++;
        batches_refuse(write->entry, REASON_INDEX_DOWN, buffer_text(&path->error));
        batches_resolve(window, write);
    }
}

bool outage_review(struct window *window)
{
    if (!window->may_review || list_is_empty(&window->paths))
        return false;
    window->may_review = false;
    forget_unused_paths(window);
    const struct load held = measure_held(window);
    if (decide(window, &held)) {
        park(window);
        return false;
    }
    const bool stalls = !window->stall_reported && window->options.several_indexes &&
                        held.any_down && held.messages == window->size && batches_are_full(window);
    window->stall_reported |= stalls;
    return stalls;
}
