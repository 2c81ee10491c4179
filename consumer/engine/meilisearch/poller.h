/* Asks after one task, less often as it takes longer. */
#ifndef ENGINE_MEILISEARCH_POLLER_H
#define ENGINE_MEILISEARCH_POLLER_H

#include "engine/client.h"
#include "engine/meilisearch/tasks.h"

/* Returns whether to ask again; if not, the poller may be gone. `news` is good during the call. */
typedef bool task_news_fn(void *context, const struct task_news *news);

/* Fill in the first four members, and zero the rest. It must not move. */
struct task_poller {
    struct client *client;
    struct task task;
    task_news_fn *on_news;
    void *context;

    struct event *timer;
    int64_t began_at;
};

void task_poller_start(struct task_poller *poller, struct event_base *loop);
/* Only once it has stopped asking, or its client is destroyed. It need not have started. */
void task_poller_free(struct task_poller *poller);

#endif
