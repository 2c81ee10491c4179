/* The system's clocks. */
#ifndef COMMON_OS_CLOCK_H
#define COMMON_OS_CLOCK_H

#include <sys/time.h>

#include "common/base/buffer.h"
#include "common/base/duration.h"

/* For intervals: this clock never jumps. */
int64_t clock_now(void);
/* Since 1970, UTC. */
int64_t clock_wall(void);
void clock_sleep(int64_t duration);

/* A negative duration counts as none. */
struct timeval clock_timeval(int64_t duration);
/* Like 2026-01-05T10:00:00.123Z. */
void clock_append_iso8601(struct buffer *out, int64_t wall);

#endif
