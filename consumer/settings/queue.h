/* The section `queue`, with the sections that each queue has of its own. */
#ifndef SETTINGS_QUEUE_H
#define SETTINGS_QUEUE_H

#include "settings/batch.h"
#include "settings/mapping.h"

enum queue_type {
    QUEUE_QUORUM,
    QUEUE_CLASSIC,
};

/* What is known of a queue that exists. */
enum queue_kind {
    KIND_UNKNOWN,
    KIND_CLASSIC,
    KIND_SHARED_QUORUM,
    KIND_SINGLE_ACTIVE_QUORUM,
    KIND_STREAM,
};

enum lane {
    LANE_LIVE,
    LANE_BACKGROUND,
};

/* How a consumer comes by its queue. */
enum queue_use {
    USE_DECLARED, /* It declares what is missing. */
    USE_AS_FOUND, /* It declares nothing, and takes `delivery_limit` on trust. */
};

struct stream_start {
    enum {
        STREAM_AT_OFFSET,
        STREAM_AT_TIME,
        STREAM_AT_END
    } kind;
    int64_t value; /* An offset, or seconds since 1970. */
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

    /* These follow from the rest, or are set by whoever makes up a queue. */
    const char *group; /* The name as it was written, which a shard's own name extends. */
    const struct queue_settings *first_shard; /* The others follow it. NULL without shards. */
    int64_t priority;                         /* The consumer's. */
    enum queue_use use;
    enum queue_kind kind;                    /* Taken on trust with USE_AS_FOUND. */
    const struct stream_start *stream_start; /* NULL unless it is a stream. */
    const char *dead_queue; /* failure.dead_queue, or the name that bulkhop gives its own. */
};

#endif
