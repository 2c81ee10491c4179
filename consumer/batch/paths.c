/* Which ways to the engine fail, and when each may be tried again. */
#include <stdlib.h>

#include "batch/state.h"

/* A delete skips pipelines and inference, and an update may. */
static enum operation_kind kind_of(const struct operation *operation)
{
    return operation->kind == OPERATION_CREATE ? OPERATION_INDEX : operation->kind;
}

bool path_takes(const struct path *path, const struct operation *operation)
{
    return path->kind == kind_of(operation) && text_equal(path->index, operation->index) &&
           text_equal(path->pipeline, operation->pipeline);
}

struct path *paths_find(const struct window *window, const struct operation *operation)
{
    if (list_is_empty(&window->paths))
        return NULL;
    const uint64_t hash = text_hash_for_table(operation->index, 0);
    LIST_EACH (link, &window->paths) {
        struct path *path = CONTAINER_OF(link, struct path, link);
        if (path->hash == hash && path_takes(path, operation))
            return path;
    }
    return NULL;
}

struct path *paths_add(struct window *window, const struct operation *operation)
{
    struct path *path = paths_find(window, operation);
    if (path != NULL)
        return path;
    const struct text index = operation->index, pipeline = operation->pipeline;
    path = memory_zeroed(1, sizeof(*path) + index.size + pipeline.size);
    path->hash = text_hash_for_table(index, 0);
    path->kind = kind_of(operation);
    path->index = (struct text){path->texts, index.size};
    path->pipeline = (struct text){text_copy(path->texts, index), pipeline.size};
    text_copy(path->texts + index.size, pipeline);
    path->backoff = window->pace.backoff;
    list_append(&window->paths, &path->link);
    return path;
}

/* The window must not go back for the consumer timeout first: it would forget how long it waited.
 */
int64_t paths_patience(const struct window *window)
{
    return SMALLER(window->options.failure.retry_for, timeout_allowance(&window->options) / 2);
}

void paths_fail(struct window *window, struct path *path, enum path_state state, int64_t now)
{
    if (path->state == PATH_WORKING)
        backoff_reset(&path->backoff);
    if (path->state != state)
        path->failing_since = now;
    path->state = state;
    path->failed_at = now;
    if (path->resume_at <= now)
        path->resume_at = now + backoff_next(&path->backoff);
    /* What is due after a long failure is decided by the next one, so that must not come late. */
    const int64_t waits[] = {paths_patience(window), window->options.failure.retry_for};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (path->failing_since + waits[i] > now)
            path->resume_at = SMALLER(path->resume_at, path->failing_since + waits[i]);
    window->holding = window->may_pass = true;
}

void paths_remove(struct path *path)
{
    list_remove(&path->link);
    buffer_free(&path->error);
    free(path);
}

void paths_clear(struct window *window)
{
    for (struct list *link; (link = list_take(&window->paths)) != NULL;)
        paths_remove(CONTAINER_OF(link, struct path, link));
    window->holding = window->outage_expired = window->stall_reported = false;
}

int64_t paths_failing_since(const struct window *window)
{
    int64_t since = NEVER;
    LIST_EACH (link, &window->paths) {
        const struct path *path = CONTAINER_OF(link, struct path, link);
        if (path->state != PATH_WORKING)
            since = SMALLER(since, path->failing_since);
    }
    return since;
}

int64_t paths_deadline(const struct window *window, int64_t now)
{
    int64_t soonest = NEVER;
    LIST_EACH (link, &window->paths) {
        const int64_t resume_at = CONTAINER_OF(link, struct path, link)->resume_at;
        if (resume_at > now)
            soonest = SMALLER(soonest, resume_at);
    }
    return soonest;
}
