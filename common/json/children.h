/* The members of an object, or the elements of an array, as a list. */
#ifndef COMMON_JSON_CHILDREN_H
#define COMMON_JSON_CHILDREN_H

#include "common/json/value.h"

/* A child's texts point into the container. */
struct json_child {
    struct text key; /* As written, with quotes. Empty for an element. */
    struct json_value value;
};

struct json_children {
    struct json_child *items; /* The caller frees the array. */
    size_t count;
};

/* `container` must be valid JSON. A value that is no object or array has no children. */
struct json_children json_list_children(struct json_value container);
/* The counterpart of `like`, which is at `position` in another container: the member with its key,
 * or the element at that position. An absent value if there is none. */
struct json_value json_find_child(struct json_children children, struct json_child like,
                                  size_t position);
/* Sorts an object's members by what their keys say. */
void json_sort_members(struct json_children members);

#endif
