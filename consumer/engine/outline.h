/* An index's definition as a list of places and their values, in which two ways of writing the same
 * thing come out alike. No I/O. */
#ifndef ENGINE_OUTLINE_H
#define ENGINE_OUTLINE_H

#include "engine/members.h"

struct outline_entry {
    const char *place; /* Such as settings.number_of_shards. */
    const char *value;
};

/* Set `arena`, in which the outline lives, and zero the rest. */
struct outline {
    struct arena *arena;
    struct text source;  /* Optional: what it was made from, which also has the defaults. */
    struct buffer added; /* The entries, until outline_sort moves them into the arena. */
    struct outline_entry *entries;
    size_t count;
};

/* On one line, with sorted keys, and without quotes around numbers and booleans. The elements of a
 * set are sorted too, and each is there once. */
const char *outline_format(struct arena *arena, struct json_value value, bool is_set);

void outline_add(struct outline *outline, const char *place, const char *value);
/* Due after the last outline_add, and before any of the calls below. */
void outline_sort(struct outline *outline);
/* NULL if the outline has no such place. */
const char *outline_find(const struct outline *outline, const char *place);
/* Whether any place begins with `prefix`. */
bool outline_has_under(const struct outline *outline, const char *prefix);

struct outline_difference {
    const char *place;
    const char *wanted, *found; /* Either may be NULL. */
};

/* Whether a difference counts. The filter may also change the values that are shown. */
typedef bool outline_filter_fn(const void *context, struct outline_difference *difference);

/* Appends a line for each place where the two outlines differ. `counts` is optional. */
void outline_compare(const struct outline *wanted, const struct outline *found,
                     outline_filter_fn *counts, const void *context, struct buffer *lines);

/* Whether `text` fits any of the patterns, which are separated by blanks. */
bool outline_is_among(const char *text, const char *patterns);

#endif
