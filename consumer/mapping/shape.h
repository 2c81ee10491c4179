/* A mapping, compiled: the shape that it gives an operation, and the rules that choose another. */
#ifndef MAPPING_SHAPE_H
#define MAPPING_SHAPE_H

#include "engine/engine.h"
#include "mapping/template.h"
#include "settings/mapping.h"
#include "settings/sink.h"

struct field {
    struct text name;
    struct text json; /* A constant; if it is empty, `value` is filled. */
    struct text_template value;
};

struct shape {
    struct text_template index, id, previous_id, op, version, routing, pipeline, fetch;
    /* Where the document may be, in order; and beside each, where its _id would be. */
    const struct pointer **documents, **stray_ids;
    size_t document_count;
    struct text document_hole;
    struct strings keep, drop, drop_values;
    struct field *set;
    size_t set_count;
};

struct rule {
    struct text_template when;
    const struct rule_settings *settings;
    struct shape shape;
};

/* All of it lives in `arena`, or in the settings. */
struct mapping {
    const struct sink_settings *sink;
    const struct engine *engine;
    enum format format;
    struct shape usual;
    struct rule *rules;
    size_t rule_count;
    struct pointers pointers;
    const struct pointer *root;
    struct arena arena;
};

/* Fails, naming where the setting was written, for anything that would park every message. The
 * caller frees the arena either way. */
bool mapping_compile(struct mapping *mapping, const struct mapping_settings *settings,
                     const struct sink_settings *sink, struct error *error);

#endif
