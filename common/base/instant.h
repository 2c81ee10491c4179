/* A point in time as data gives it, in the years 0 to 9999. */
#ifndef COMMON_BASE_INSTANT_H
#define COMMON_BASE_INSTANT_H

#include "common/base/buffer.h"

struct instant {
    int64_t seconds; /* Since 1970, UTC. */
    int32_t nanoseconds;
};

/* ISO 8601, taken as UTC if it has no zone; or a number of seconds, milliseconds, microseconds or
 * nanoseconds since 1970, whichever is the first to fall before the year 5138. */
bool instant_parse(struct text text, struct instant *instant);
/* Like 2026-01-05T10:00:00.123Z, with more decimals only if they are not zero. */
void instant_append_iso8601(struct buffer *out, struct instant instant);
/* By strftime, in UTC. */
void instant_append_formatted(struct buffer *out, struct instant instant, const char *format);

#endif
