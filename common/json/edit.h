/* Rewriting the top level of an object. What is kept is copied byte for byte. */
#ifndef COMMON_JSON_EDIT_H
#define COMMON_JSON_EDIT_H

#include "common/json/value.h"

/* `key` is as written, with its quotes. */
typedef bool json_keep_fn(const void *context, struct text key, struct json_value value);

/* Appends the members of a valid `object` that `keep` accepts to an object begun in `out`. */
void json_copy_members(struct buffer *out, struct text object, json_keep_fn *keep,
                       const void *context);

#endif
