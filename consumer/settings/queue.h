/* The section `queue`, with the sections that each queue has of its own. */
#ifndef SETTINGS_QUEUE_H
#define SETTINGS_QUEUE_H

#include "settings/batch.h"
#include "settings/mapping.h"

enum queue_type {
    QUEUE_QUORUM,
    QUEUE_CLASSIC,
};

enum lane {
    LANE_LIVE,
    LANE_BACKGROUND,
};

struct queue_settings {
    const char *name;
    const char *exchange, *exchange_type;
    struct strings bindings;
    enum queue_type type;
    struct pairs arguments;
    bool ordered, paused;
    int64_t prefetch, delivery_limit, consumer_timeout;
    enum lane lane;
    int64_t max_rate;
    int64_t shards;
    const char *shard_by, *replica;
    struct mapping_settings mapping;
    struct batch_settings batch;
    struct failure_settings failure;

    /* These follow from the rest. */
    const char *group; /* The name as it was written, which a shard's own name extends. */
    const struct queue_settings *first_shard; /* The other shards follow it. NULL without shards. */
    int64_t priority;                         /* Of this replica's consumer. */
    const char *dead_queue; /* failure.dead_queue, or the name that bulkhop gives its own. */
};

#endif
