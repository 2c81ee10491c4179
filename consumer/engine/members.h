/* Picking small JSON apart, such as a definition or the reply about an index. Each call scans its
 * whole input, so documents and pages of them are read with json_scan instead. No I/O. */
#ifndef ENGINE_MEMBERS_H
#define ENGINE_MEMBERS_H

#include "common/base/arena.h"
#include "common/json/scan.h"

/* A child of an object or array. `key` and `value` point into that container. */
struct member {
    /* Unquoted, but with its escapes in one spelling, so that a name cannot break a line. "" for an
     * element of an array. */
    const char *name;
    struct text key, decoded; /* The name as written, and in plain. */
    struct json_value value;
};

/* The children, and then one whose name is NULL, in `arena`. Invalid JSON has no children. */
const struct member *members_list(struct arena *arena, struct text json);
size_t members_count(const struct member *members);

// NOLINTBEGIN(bugprone-macro-parentheses): `at` is declared here.
#define MEMBERS_EACH(at, arena, json)                                                              \
    for (const struct member *at = members_list(arena, json); at->name != NULL; at++)
// NOLINTEND(bugprone-macro-parentheses)

/* The value at a path of names, such as "_shards/failed" with the separator '/'; or an absent
 * value. The functions below that take a path use that separator. */
struct json_value member_along(struct text json, const char *path, char separator);
/* That value as text in `arena`, with a NUL after it, cut to a length that suits a message. An
 * absent value or a null gives the empty text. */
struct text member_text(struct text json, const char *path, struct arena *arena);
/* A copy in `arena`: of a whole string, unquoted, or of another value as written. */
struct text member_decode(struct json_value value, struct arena *arena);
/* The reverse: `text` as a JSON string, in `arena`. */
const char *member_quote(struct text text, struct arena *arena);
/* Appends the members of a valid object, except for the one called `name`, to an object that is
 * begun in `out`. With NULL it appends them all. */
void members_copy_except(struct buffer *out, struct text object, const char *name);

static inline struct json_value member_at(struct text json, const char *path)
{
    return member_along(json, path, '/');
}

static inline bool member_is_true(struct text json, const char *path)
{
    return text_is(member_at(json, path).raw, "true");
}

static inline bool member_integer(struct text json, const char *path, int64_t *value)
{
    return text_to_integer(member_at(json, path).raw, value);
}

#endif
