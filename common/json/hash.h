/* A hash of what a JSON value says. Key order, white space, escapes and the spelling of numbers do
 * not count. It is the same in every process, so it tells apart only values that differ by chance.
 */
#ifndef COMMON_JSON_HASH_H
#define COMMON_JSON_HASH_H

#include "common/base/text.h"

/* `json` must be valid. The top-level members with one of the `count` names do not count. */
uint64_t json_hash(struct text json, const struct text *except, size_t count);

#endif
