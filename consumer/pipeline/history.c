#include "pipeline/history.h"

static struct queue_history *find_or_add(struct history *history, const char *name)
{
    for (struct queue_history *at = history->queues; at != NULL; at = at->next)
        if (strcmp(at->name, name) == 0)
            return at;
    struct queue_history *added = arena_alloc(&history->arena, 1, sizeof(*added));
    added->next = history->queues;
    added->name = arena_string(&history->arena, text_of(name));
    return history->queues = added;
}

struct queue_history *history_resume(struct history *history, struct queue_settings *queue,
                                     const struct log *log)
{
    struct queue_history *past = find_or_add(history, queue->name);
    if (past->prefetch > queue->prefetch)
        LOG(log, LOG_INFO, "the prefetch stays until a restart", FIELD_STRING("queue", queue->name),
            FIELD_NUMBER("prefetch", past->prefetch), FIELD_NUMBER("wanted", queue->prefetch));
    queue->prefetch = past->prefetch = LARGER(past->prefetch, queue->prefetch);
    return past;
}
