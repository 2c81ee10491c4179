/* Which ways to the engine fail, and when each may be tried again. */
#include <stdlib.h>

#include "batch/state.h"

#define BUCKETS 1024
/* Longer than a shard takes to fail over, or a rebuild to swap. */
#define GRACE (5 * SECOND)

/* A delete skips pipelines and inference, and needs no index. */
bool path_takes(const struct path *path, const struct operation *operation)
{
    return path->deletes == (operation->kind == OPERATION_DELETE) &&
           text_equal(path->index, operation->index) &&
           text_equal(path->pipeline, operation->pipeline);
}

struct path *paths_find(const struct window *window, enum path_kind kind,
                        const struct operation *operation)
{
    if (list_is_empty(&window->paths))
        return NULL;
    struct path *path = window->path_buckets[text_hash_for_table(operation->index, 0) % BUCKETS];
    while (path != NULL && (path->kind != kind || !path_takes(path, operation)))
        path = path->next;
    return path;
}

struct path *paths_add(struct window *window, enum path_kind kind,
                       const struct operation *operation)
{
    struct path *path = paths_find(window, kind, operation);
    if (path != NULL)
        return path;
    if (window->path_buckets == NULL)
        window->path_buckets = memory_zeroed(BUCKETS, sizeof(struct path *));
    const struct text index = operation->index, pipeline = operation->pipeline;
    const uint64_t hash = text_hash_for_table(index, 0);
    path = memory_alloc(sizeof(*path) + index.size + pipeline.size);
    *path = (struct path){
        .next = window->path_buckets[hash % BUCKETS],
        .hash = hash,
        .index = {path->texts, index.size},
        .pipeline = {path->texts + index.size, pipeline.size},
        .deletes = operation->kind == OPERATION_DELETE,
        .kind = kind,
        .failing_since = NEVER,
        .backoff = window->pace.backoff,
    };
    text_copy(text_copy(path->texts, index), pipeline);
    window->path_buckets[hash % BUCKETS] = path;
    list_append(&window->paths, &path->link);
    return path;
}

/* The window must not go back for the consumer timeout first: it would forget how long it waited.
 */
int64_t paths_patience(const struct window *window)
{
    return SMALLER(window->options.failure.retry_for, timeout_allowance(&window->options) / 2);
}

int64_t paths_grace(const struct window *window)
{
    return SMALLER(paths_patience(window), GRACE);
}

void paths_fail(struct window *window, struct path *path, int64_t since, int64_t now)
{
    if (path->failing_since == NEVER) {
        backoff_reset(&path->backoff);
        path->failing_since = now;
        path->others_work = false;
    }
    if (path->resume_at <= now)
        path->resume_at = now + backoff_next(&path->backoff);
    /* What is due after a long failure is decided by the next one, so that must not come late. */
    const int64_t due[] = {path->failing_since + paths_grace(window),
                           since + paths_patience(window),
                           since + window->options.failure.retry_for};
    for (size_t i = 0; i < COUNT_OF(due); i++)
        if (due[i] > now)
            path->resume_at = SMALLER(path->resume_at, due[i]);
    window->holding = window->may_pass = true;
}

void paths_remove(struct window *window, struct path *path)
{
    struct path **at = &window->path_buckets[path->hash % BUCKETS];
    while (*at != path)
        at = &(*at)->next;
    *at = path->next;
    list_remove(&path->link);
    free(path);
}

void paths_clear(struct window *window)
{
    for (struct list *link; (link = list_take(&window->paths)) != NULL;)
        free(CONTAINER_OF(link, struct path, link));
    free(window->path_buckets);
    window->path_buckets = NULL;
    window->holding = window->crowded = window->outage_expired = window->stall_reported = false;
}

int64_t paths_failing_since(const struct window *window)
{
    int64_t since = NEVER;
    LIST_EACH (link, &window->paths)
        since = SMALLER(since, CONTAINER_OF(link, struct path, link)->failing_since);
    return since;
}

int64_t paths_deadline(const struct window *window, int64_t now)
{
    int64_t soonest = window->doubts_at > now ? window->doubts_at : NEVER;
    LIST_EACH (link, &window->paths) {
        const int64_t resume_at = CONTAINER_OF(link, struct path, link)->resume_at;
        if (resume_at > now)
            soonest = SMALLER(soonest, resume_at);
    }
    return soonest;
}
