/* The section `sink`. */
#ifndef SETTINGS_SINK_H
#define SETTINGS_SINK_H

#include "common/net/tls.h"
#include "settings/lists.h"

/* What the settings know of an engine. This is a part of the engine's descriptor. */
struct engine_choice {
    const char *name;  /* The value of sink.engine. */
    const char *title; /* As its makers write it. */
    /* Optional: the defaults that differ from the table's, up to a NULL name. */
    const struct pair *defaults;
};

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
};

/* The engine's own default for a setting; or NULL. */
static inline const char *engine_choice_default(const struct engine_choice *engine,
                                                const char *name)
{
    for (const struct pair *at = engine->defaults; at != NULL && at->name != NULL; at++)
        if (strcmp(at->name, name) == 0)
            return at->value;
    return NULL;
}

/* What mapping.definition says of an index. */
struct index_declaration {
    const char *name; /* With a * for each hole. */
    bool is_fixed;    /* The name has no holes. */
    const char *path; /* NULL if the index has no definition. */
    struct text definition;
    struct text plainer; /* Optional: the definition for an engine that refuses the first. */
};

struct index_declarations {
    struct index_declaration *items;
    size_t count;
    bool any; /* At least one has a definition. */
};

enum aws_service {
    AWS_SERVICE_ES,
    AWS_SERVICE_AOSS,
};

struct aws_settings {
    const char *region; /* NULL if requests are not signed. */
    enum aws_service service;
    const char *role_arn;
};

struct sink_settings {
    const struct engine_choice *engine;
    struct strings urls;
    struct strings indexes;
    const char *primary_key;
    const char *tombstones; /* NULL for none. */
    int64_t tombstones_for;
    const char *journal; /* NULL for none. */
    int64_t journal_for;
    const char *username, *password, *password_file;
    const char *api_key, *api_key_file;
    struct pairs headers;
    enum compression compression;
    int64_t timeout, grace;
    struct tls_files tls;
    struct aws_settings aws;
    struct index_declarations declared; /* By all the queues. See declarations.h. */
    struct strings versioned;           /* The same. */
    struct pairs version_fields;        /* The same. */
    struct pairs fingerprint_fields;    /* The same. */
};

/* A write that is given up may still land, so its answer is awaited for a second sink.timeout. */
static inline int64_t sink_longest_write(const struct sink_settings *sink)
{
    return 2 * sink->timeout;
}

#endif
