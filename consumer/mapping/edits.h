/* keep, drop, drop_values and set, compiled and applied. What stays is copied byte for byte. */
#ifndef MAPPING_EDITS_H
#define MAPPING_EDITS_H

#include "mapping/template.h"
#include "settings/mapping.h"

/* A name, or a pointer. */
struct field_path {
    const struct pointer_token *tokens;
    size_t depth;
    bool has_wildcards; /* A `*` in a token matches anything. */
    /* A name with dots, whose pieces are the tokens; else empty. A key can stand for several
     * pieces: a.b.c is found in {"a":{"b.c":1}} and in {"a.b":{"c":1}}. */
    struct text dotted;
};

struct field_paths {
    struct field_path *items;
    size_t count;
};

struct field {
    struct text name; /* As written. */
    struct field_path path;
    struct text json; /* A constant. If this is empty, `value` is filled instead. */
    struct text_template value;
    bool optional, is_version;
    uint64_t bit; /* A nested field's own bit in `reached` of edits.c; 0 for a top-level field. */
};

struct fields {
    struct field *items;
    size_t count;
};

struct edits {
    struct field_paths keep, drop;
    struct strings drop_values;
    struct fields set;
};

/* The results live in `arena`, or in the settings. */
bool edits_compile_paths(const struct strings *names, struct arena *arena,
                         struct field_paths *paths, struct error *error);
/* Adds to paths that are compiled already. */
bool edits_add_paths(const struct strings *names, struct arena *arena, struct field_paths *paths,
                     struct error *error);
bool edits_compile_fields(const struct field_settings *settings, struct scopes *scopes,
                          struct arena *arena, struct fields *fields, struct error *error);
/* A `version_field` becomes the last field of `set`. */
bool edits_compile(const struct shape_settings *settings, const char *version_field,
                   struct scopes *scopes, struct arena *arena, struct edits *edits,
                   struct error *error);

/* Appends the edited object. `values` has the JSON for each field of `set`, or no text to leave
 * that field out. Fails if a field cannot be reached. Once `out` is larger than `limit` the edit
 * stops, and what it has appended is of no use. */
bool edits_apply(const struct edits *edits, struct text object, const struct text *values,
                 size_t limit, struct buffer *out, struct error *error);
/* A valid object without those fields: in `out`, which is emptied first, or `object` itself if
 * there are no paths. */
struct text edits_omit(struct text object, struct field_paths omitted, struct buffer *out);

static inline bool edits_are_empty(const struct edits *edits)
{
    return edits->keep.count + edits->drop.count + edits->drop_values.count + edits->set.count == 0;
}

#endif
