/* Finding long strings that need no lexing. yajl reads a string a byte at a time, and most of a
 * search document is prose, so json_scan spares it those. */
#ifndef COMMON_JSON_PROSE_H
#define COMMON_JSON_PROSE_H

#include "common/base/text.h"

/* The next long stretch, from `at` on, that lies between two quotes, neither of them escaped, and
 * holds no quote, backslash or control character. It is all of a string if the first quote opens
 * one. Empty if there is none. */
struct text json_prose_find(struct text json, size_t at);

#endif
