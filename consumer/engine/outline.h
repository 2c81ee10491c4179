/* An index's definition as a list of places and their values, in which two ways of writing the same
 * thing come out alike. No I/O. */
#ifndef ENGINE_OUTLINE_H
#define ENGINE_OUTLINE_H

#include "common/base/arena.h"
#include "common/json/value.h"

struct outline_entry {
    const char *place; /* Such as settings.number_of_shards. */
    const char *value;
};

/* All its texts live in `arena`. Set that, and zero the rest. */
struct outline {
    struct arena *arena;
    struct buffer entries;
};

struct outline_member {
    const char *name; /* "" for an element of an array. */
    struct json_value value;
};

/* The children of an object or array, and then one whose name is NULL. */
const struct outline_member *outline_list(struct arena *arena, struct text json);
/* On one line, with sorted keys, and without quotes around numbers and booleans. The elements of a
 * set are sorted too, and each is there once. */
const char *outline_format(struct arena *arena, struct json_value value, bool is_set);

void outline_add(struct outline *outline, const char *place, const char *value);
/* Due before any of the rest. */
void outline_sort(struct outline *outline);
/* NULL if it has no such place. */
const char *outline_find(const struct outline *outline, const char *place);
/* Whether it has any place that begins so. */
bool outline_has_under(const struct outline *outline, const char *prefix);
void outline_append_digest(const struct outline *outline, struct buffer *out);
void outline_free(struct outline *outline);

struct outline_difference {
    const char *place;
    const char *wanted, *found; /* Either may be NULL. */
};

/* Whether a difference counts. It may change what is shown of it. */
typedef bool outline_filter_fn(const void *context, struct outline_difference *difference);

/* Appends a line for each place where they differ. `counts` is optional. */
void outline_compare(const struct outline *wanted, const struct outline *found,
                     outline_filter_fn *counts, const void *context, struct buffer *lines);

/* Whether `text` fits any of the patterns, which are separated by blanks. */
bool outline_is_among(const char *text, const char *patterns);

#endif
