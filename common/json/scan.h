/* One pass over JSON with yajl, which tells where each value lies. No tree is built, and no
 * number is converted. Every text that comes out points into the text that went in. */
#ifndef COMMON_JSON_SCAN_H
#define COMMON_JSON_SCAN_H

#include "common/base/error.h"
#include "common/json/value.h"

#define JSON_MAX_DEPTH 100

/* One step from a container to its child. */
struct json_step {
    struct text key; /* As written, with quotes. Empty for an element of an array. */
    size_t index;    /* Among its siblings. */
};

/* Called as each value ends, so children come before their parent. `path` has `depth` steps. */
typedef void json_visit_fn(void *context, const struct json_step *path, size_t depth,
                           struct json_value value);

struct json_scan {
    json_visit_fn *visit; /* Optional. */
    void *context;
    size_t depth; /* Deeper values are checked, but not visited. The root's depth is 0. */
    bool strict;  /* Also refuse bad UTF-8, half a surrogate pair and a repeated key. */
};

struct json_fault {
    bool too_deep; /* Rather than malformed. */
    size_t offset;
    struct error cause;
};

/* Both count from 1. */
struct json_place {
    size_t line, column;
};

/* If the scan fails, disregard what it has visited. `fault` may be NULL. */
bool json_scan(struct text json, const struct json_scan *scan, struct json_fault *fault);
/* "line 3, column 7: cause", for a text that begins at `start`. */
void json_fault_describe(const struct json_fault *fault, struct text json, struct json_place start,
                         struct error *error);

/* A member of an object, or an absent value. Each call scans all of `object`: not for hot paths. */
struct json_value json_find_member(struct text object, struct text name);

static inline struct json_value json_member(struct text object, const char *name)
{
    return json_find_member(object, text_of(name));
}

#endif
