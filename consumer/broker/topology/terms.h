/* All that a subscription needs to know of its queue. */
#ifndef BROKER_TOPOLOGY_TERMS_H
#define BROKER_TOPOLOGY_TERMS_H

#include "broker/topology/topology.h"

struct stream_start {
    enum {
        STREAM_AT_OFFSET,
        STREAM_AT_TIME,
        STREAM_AT_END
    } kind;
    int64_t value; /* An offset, or seconds since 1970. */
};

/* What the members point to must outlive the subscription. */
struct subscription_terms {
    const char *queue;
    int64_t prefetch, priority;
    /* How long a delivery may wait for its batch. Reading naps for a small part of that time. */
    int64_t max_wait;
    const struct stream_start *stream; /* NULL unless the queue is a stream. */
    bool paused;                       /* The queue is only declared, and nothing is taken. */

    /* Optional: the settings by which the queue is declared if missing, and recognised if not.
     * Without them the queue is taken as found, and the next two members are taken on trust. */
    const struct queue_settings *declared;
    enum queue_kind kind;
    uint32_t delivery_limit;
};

/* The terms on which `run` consumes a queue of the settings. */
static inline struct subscription_terms terms_of_queue(const struct queue_settings *queue)
{
    return (struct subscription_terms){.queue = queue->name,
                                       .prefetch = queue->prefetch,
                                       .priority = queue->priority,
                                       .max_wait = queue->batch.max_wait,
                                       .paused = queue->paused,
                                       .declared = queue};
}

#endif
