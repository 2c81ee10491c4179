/* The members of an object, or the elements of an array: one by one, or as a list. */
#ifndef COMMON_JSON_CHILDREN_H
#define COMMON_JSON_CHILDREN_H

#include "common/json/value.h"

/* A child's texts point into the container. */
struct json_child {
    struct text key; /* As written, with quotes. Empty for an element. */
    size_t index;    /* Among its siblings. */
    struct json_value value;
};

struct json_children {
    struct json_child *items; /* The caller frees the array. */
    size_t count;
};

typedef void json_child_fn(void *context, struct json_child child);
/* Visits the children in order, and allocates no list. False if `container` is not JSON. */
bool json_each_child(struct text container, json_child_fn *visit, void *context);

/* `container` must be valid JSON. A value that is no object or array has no children. */
struct json_children json_list_children(struct json_value container);
/* The counterpart of `like`, a child of another container: the member with its key, or the element
 * at its position. An absent value if there is none. */
struct json_value json_find_child(struct json_children children, struct json_child like);
/* Sorts an object's members by what their keys say. */
void json_sort_members(struct json_children members);

/* `key` is as written, with its quotes. */
typedef bool json_keep_fn(const void *context, struct text key, struct json_value value);
/* Appends the members of a valid `object` that `keep` accepts, byte for byte, to an object that is
 * begun in `out`. */
void json_copy_members(struct buffer *out, struct text object, json_keep_fn *keep,
                       const void *context);

#endif
