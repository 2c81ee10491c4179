/* Laying objects over one another. Every value is copied byte for byte. */
#ifndef COMMON_JSON_MERGE_H
#define COMMON_JSON_MERGE_H

#include "common/base/buffer.h"

struct json_layer {
    struct text object; /* A valid one. */
    /* An object in it is merged with an object that lies under it, instead of replacing that:
     * {"a":{"c":2}} over {"a":{"b":1}} gives {"a":{"b":1,"c":2}}. */
    bool deep;
};

/* Appends the first layer, with the members of each further one put in, in turn. The time is linear
 * in the size of all the layers together.
 *
 * A key with dots is a path, as it is to a search: {"a.b":2} over {"a":{"b":1}} gives
 * {"a":{"b":2}}. It stays a key if that key lies under it, or if no object does. */
void json_merge_all(struct buffer *out, const struct json_layer *layers, size_t count);

static inline void json_merge(struct buffer *out, struct text base, struct text patch, bool deep)
{
    const struct json_layer layers[] = {{.object = base}, {.object = patch, .deep = deep}};
    json_merge_all(out, layers, 2);
}

/* Whether a valid object has a key that may be taken as a path, if it is a layer. */
bool json_has_dotted_key(struct text object, bool deep);

#endif
