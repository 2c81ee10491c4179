/* Stands first in a request's way, and fetches the documents that a job's operations lack. The
 * batch core keeps other requests off those documents meanwhile, so order holds. */
#ifndef FETCH_FETCHER_H
#define FETCH_FETCHER_H

#include "engine/sink.h"
#include "mapping/mapper.h"
#include "settings/queue.h"

/* What takes a job next, as sink_start does. */
struct next_stage {
    void (*start)(void *stage, const struct sink_job *job);
    void *stage;
};

/* `shared` is as for http_create. The rest must outlive it. */
struct fetcher *fetcher_create(struct event_base *loop, const struct http *shared,
                               const struct queue_settings *queue, struct mapper *mapper,
                               const struct engine *engine, struct next_stage next);
/* As the next stage's `start`. */
void fetcher_start(struct fetcher *fetcher, const struct sink_job *job);
/* Abandons unfinished jobs, without calling back. */
void fetcher_destroy(struct fetcher *fetcher);

#endif
