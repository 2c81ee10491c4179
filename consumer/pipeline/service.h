/* The pipelines of all queues on one loop, from start to shutdown. */
#ifndef PIPELINE_SERVICE_H
#define PIPELINE_SERVICE_H

#include "pipeline/pipeline.h"

/* Others may read it, between service_create and service_destroy. */
struct service {
    const struct settings *settings;
    struct event_base *loop;
    struct pipeline **pipelines;
    size_t count;
    struct event *signals[2];
    int64_t signalled_at; /* 0 until then. */
};

/* False if the settings cannot work. Call service_destroy either way. */
bool service_create(struct service *service, const struct settings *settings, bool until_empty,
                    struct error *error);
/* Runs until SIGTERM or SIGINT, or with `until_empty` until every queue is drained. A second signal
 * ends the process. */
void service_run(struct service *service);
/* It ends the process itself if a thread is stuck. */
void service_destroy(struct service *service);

#endif
