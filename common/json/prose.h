/* Finding long strings that need no lexing. yajl reads a string a byte at a time, and most of a
 * search document is prose, so json_scan does not show it the insides of such strings. */
#ifndef COMMON_JSON_PROSE_H
#define COMMON_JSON_PROSE_H

#include "common/base/text.h"

/* The next long stretch, from `at` on, that lies between two unescaped quotes and contains no
 * quote, backslash or control character. If the first quote opens a string, the stretch is that
 * whole string. Empty if there is none. */
struct text json_prose_find(struct text json, size_t at);

#endif
