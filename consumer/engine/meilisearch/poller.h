/* Asks after one task, less often as the task takes longer. */
#ifndef ENGINE_MEILISEARCH_POLLER_H
#define ENGINE_MEILISEARCH_POLLER_H

#include "engine/client.h"
#include "engine/meilisearch/tasks.h"

/* Returns whether to ask again. `news` is good during the call. */
typedef bool task_news_fn(void *context, const struct task *task, const struct task_news *news);

/* False if `receipt` names no task. The poller lives in `arena`, which must last until `on_news`
 * returns false or the client is destroyed. That last `on_news` may itself free the arena. */
bool poller_start(struct client *client, const struct engine_reply *receipt, struct arena *arena,
                  task_news_fn *on_news, void *context);

#endif
