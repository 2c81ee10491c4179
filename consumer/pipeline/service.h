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
    int64_t stopping_since; /* 0 until then. */
    bool signalled;
};

/* False if the settings cannot work. Call service_destroy either way. */
bool service_create(struct service *service, const struct settings *settings, bool until_empty,
                    struct error *error);
/* Runs until SIGTERM or SIGINT, or with `until_empty` until every queue is drained. A second signal
 * ends the process. False if a queue cannot be consumed at all, which stops the others too. */
bool service_run(struct service *service, struct error *error);
/* False if a thread is stuck: then the process should exit at once. */
bool service_destroy(struct service *service);

#endif
