/* Laying one object over another. Every value is copied byte for byte. */
#ifndef COMMON_JSON_MERGE_H
#define COMMON_JSON_MERGE_H

#include "common/base/buffer.h"

/* Appends `base` with the members of `patch` put in. If `deep`, two objects under one key are
 * merged in turn: {"a":{"b":1}} and {"a":{"c":2}} give {"a":{"b":1,"c":2}}. Both must be valid
 * objects. */
void json_merge(struct buffer *out, struct text base, struct text patch, bool deep);

#endif
