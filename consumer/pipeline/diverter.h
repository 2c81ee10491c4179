/* Stands behind the fetcher in place of the engine, and hands each operation to a function. */
#ifndef PIPELINE_DIVERTER_H
#define PIPELINE_DIVERTER_H

#include <event2/event.h>

#include "engine/sink.h"

struct diversion {
    /* A document's operations come in order. Each is good only during the call. */
    bool (*take)(void *context, const struct operation *operation, struct error *error);
    void *context;
};

/* Once `take` has failed, `failure` says why, and nothing more is stored. Both must outlive it. */
struct diverter *diverter_create(struct event_base *loop, const struct diversion *diversion,
                                 struct error *failure);
/* As sink_start. */
void diverter_start(void *diverter, const struct sink_job *job);
/* Abandons unfinished jobs, without calling back. It may be NULL. */
void diverter_destroy(struct diverter *diverter);

#endif
