/* The section `mapping`. */
#ifndef SETTINGS_MAPPING_H
#define SETTINGS_MAPPING_H

#include "common/net/tls.h"
#include "settings/lists.h"

enum format {
    FORMAT_JSON,
    FORMAT_ARRAY,
    FORMAT_BULK,
    FORMAT_LINES,
};

/* A template's source, and where it was written, for the errors of whoever compiles it. */
struct template_source {
    const char *text;
    const char *origin;
};

/* A setting of "" counts as none. */
static inline bool template_is_set(struct template_source source)
{
    return source.text != NULL && source.text[0] != '\0';
}

struct field_setting {
    const char *name;
    struct template_source value;
    bool is_json; /* The value is a number or boolean, not a template. */
    bool optional;
};

struct field_settings {
    struct field_setting *items;
    size_t count;
};

/* What a rule can override. A template or list that is not set has a NULL `text` or `items`. */
struct shape_settings {
    struct template_source index, id, previous_id, op, version, routing, pipeline, document, fetch;
    struct strings keep, drop, drop_values;
    struct template_source previous_routing, version_field, if_missing, merge, element, each;
    struct template_source definition; /* A path. */
    struct field_settings set, where;
};

struct rule_settings {
    struct template_source when;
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
    const char *token_file;
    struct template_source items, item_id, version; /* Pointers into the reply. */
    int64_t batch, concurrency, timeout, max_bytes, grace;
    struct tls_files tls;
};

struct fingerprint_settings {
    const char *field, *salt; /* Without a field, there are no fingerprints. */
    struct strings ignore;
};

/* What the jq settings come to, once their files are read. Queues may share one. */
struct jq_program {
    struct text source, data; /* `data` is JSON, or empty. */
    const char *origin;
    struct sandbox *sandbox; /* For jq/sandbox.c. */
};

struct jq_settings {
    struct template_source text, file, data;
    struct jq_program *program; /* Or NULL. */
};

struct mapping_settings {
    const char *preset;
    enum format format;
    bool copies; /* No setting: the messages are stored documents, with the engine's versions. */
    struct template_source time;
    struct jq_settings jq;
    struct shape_settings shape;
    struct rules rules;
    struct fetch_settings fetch;
    struct fingerprint_settings fingerprint;
};

#endif
