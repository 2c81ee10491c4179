/* The settings, once loaded. table.c says what each one means. A string that is not set is NULL.
 * Durations are microseconds, and sizes bytes. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/json/value.h"
#include "common/net/http.h"
#include "common/os/log.h"

struct strings {
    const char **items;
    size_t count;
};

struct pair {
    const char *name;
    const char *value;
    enum json_type type; /* String, number or boolean. */
};

struct pairs {
    struct pair *items;
    size_t count;
};

/* A template's source, and where it was written, for the errors of whoever compiles it. */
struct phrase {
    const char *text;
    const char *origin;
};

enum engine {
    ENGINE_ELASTICSEARCH,
    ENGINE_OPENSEARCH,
    ENGINE_MEILISEARCH,
};

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
};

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

enum format {
    FORMAT_JSON,
    FORMAT_ARRAY,
    FORMAT_BULK,
};

enum requeue {
    REQUEUE_ONCE,
    REQUEUE_ALWAYS,
    REQUEUE_NEVER,
};

struct broker_settings {
    struct strings urls;
    const char *url_file;
    const char *username, *password, *password_file;
    int64_t heartbeat, timeout;
    bool declare;
    struct tls_files tls;
};

struct sink_settings {
    enum engine engine;
    struct strings urls;
    struct strings indexes;
    const char *primary_key;
    const char *username, *password, *password_file;
    const char *api_key, *api_key_file;
    struct pairs headers;
    enum compression compression;
    int64_t timeout;
    struct tls_files tls;
};

struct field_setting {
    const char *name;
    struct phrase value;
    bool is_json; /* A number or boolean, not a template. */
};

struct field_settings {
    struct field_setting *items;
    size_t count;
};

/* What a rule can override. A phrase or list that is not set has a NULL text or items. */
struct shape_settings {
    struct phrase index, id, previous_id, op, version, routing, pipeline, document, fetch;
    struct strings keep, drop, drop_values;
    struct field_settings set;
};

struct rule_settings {
    struct phrase when;
    struct strings is, is_not;
    struct shape_settings shape;
};

struct rules {
    struct rule_settings *items;
    size_t count;
};

struct fetch_settings {
    struct pairs headers;
    struct strings delete_on;
    int64_t concurrency, timeout, max_bytes;
    struct tls_files tls;
};

struct mapping_settings {
    const char *preset;
    enum format format;
    struct shape_settings shape;
    struct rules rules;
    struct fetch_settings fetch;
};

struct batch_settings {
    int64_t max_messages, max_bytes, max_wait, in_flight, max_memory;
};

struct failure_settings {
    enum requeue requeue;
    int64_t retry_for, max_backoff;
    const char *dead_queue, *dead_exchange;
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
    bool ordered;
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

/* What a command uses. Only that is required. */
enum settings_need {
    NEED_BROKER = 1,
    NEED_SINK = 2,
    NEED_QUEUE = 4,
    NEED_INDEX = 8,
    NEED_ALL = 15,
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
};

/* Nothing of `sources` is kept. Call settings_free whether or not this succeeds. */
bool settings_load(struct settings *settings, const struct settings_sources *sources,
                   struct error *error);
void settings_free(struct settings *settings);

/* Whether `text` fits any of the patterns, in which only `*` is special. */
bool strings_match(const struct strings *patterns, struct text text);
/* As an array in a JSON object. */
void strings_write_member(struct buffer *out, const char *name, const struct strings *strings);

/* "Name: value", a line each. */
void pairs_append_headers(const struct pairs *pairs, struct buffer *out);
const char *engine_name(enum engine engine);
/* The reference page, in Markdown. */
void settings_write_reference(struct buffer *out);

#endif
