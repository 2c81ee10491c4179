/* The settings, once loaded. table.c says what each one means. A string that is not set is NULL.
 * Durations are microseconds, and sizes bytes. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include "common/base/arena.h"
#include "common/os/log.h"
#include "settings/batch.h"
#include "settings/mapping.h"
#include "settings/sink.h"

struct broker_settings {
    struct strings urls;
    const char *url_file;
    const char *username, *password, *password_file;
    int64_t heartbeat, timeout;
    bool declare;
    struct tls_files tls;
};

enum queue_type {
    QUEUE_QUORUM,
    QUEUE_CLASSIC,
};

enum lane_kind {
    LANE_LIVE,
    LANE_BACKGROUND,
};

/* The section `queue`, with the sections that each queue has of its own. */
struct queue_settings {
    const char *name;
    const char *exchange, *exchange_type;
    struct strings bindings;
    enum queue_type type;
    struct pairs arguments;
    bool ordered, paused;
    int64_t prefetch, delivery_limit, consumer_timeout;
    int64_t lowest_priority;
    enum lane_kind lane;
    int64_t lane_idle;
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

struct admin_settings {
    const char *listen;
    int64_t interval;
};

struct settings {
    struct broker_settings broker;
    struct sink_settings sink;
    struct admin_settings admin;
    const char *records_index;
    struct log log;
    int64_t shutdown_timeout;
    struct queue_settings defaults; /* What a queue has if it overrides nothing. */
    struct queue_settings *queues;
    size_t queue_count;
    struct arena arena; /* Owns all of the above. */
};

/* What a command uses. Only those settings are required. */
enum settings_need {
    NEED_BROKER = 1,
    NEED_SINK = 2,
    NEED_QUEUE = 4,
    NEED_INDEX = 8,
    NEED_ALL = 15,
    NEED_MAPPING = 16, /* As NEED_INDEX, but no index need be named, and no definition is read. */
    NEED_OTHER_QUEUES = 32, /* The listed queues that queue.name does not pick stay too. */
};

struct settings_flag {
    const char *spelling; /* Such as "--index", for errors. */
    struct text name;
    const char *value;
};

struct settings_sources {
    const char *file;               /* Optional. */
    const char *const *environment; /* "NAME=value", up to a NULL. */
    const struct settings_flag *flags;
    size_t flag_count;
    unsigned needs;
    const struct engine_choice *const *engines; /* Up to a NULL. The first is the default. */
    bool file_only; /* The environment only fills in the file's ${VARIABLES}. */
};

/* Nothing of `sources` is kept. Call settings_free whether or not this succeeds. */
bool settings_load(struct settings *settings, const struct settings_sources *sources,
                   struct error *error);
void settings_free(struct settings *settings);

/* Steps through the queues, and gives NULL after the last. Without any queue it gives the defaults
 * once, since a command such as `preview` needs a mapping but no queue. */
static inline const struct queue_settings *settings_queue_at(const struct settings *settings,
                                                             size_t position)
{
    if (position < settings->queue_count)
        return &settings->queues[position];
    return position == 0 ? &settings->defaults : NULL;
}

/* The reference page, in Markdown. */
void settings_write_reference(const struct engine_choice *const *engines, struct buffer *out);
/* The same facts for programs: a JSON array, with an object for each setting. */
void settings_write_json(const struct engine_choice *const *engines, struct buffer *out);

#endif
