#include "common/os/clock.h"

#include <time.h>

#include "common/base/instant.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

/* On Linux the monotonic clock stands still while the machine is suspended. */
int64_t clock_now(void)
{
#ifdef CLOCK_BOOTTIME
    return read_clock(CLOCK_BOOTTIME);
#else
    return read_clock(CLOCK_MONOTONIC);
#endif
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

void clock_sleep(int64_t duration)
{
    const struct timeval time = clock_timeval(duration);
    if (duration > 0)
        nanosleep(&(struct timespec){.tv_sec = time.tv_sec, .tv_nsec = time.tv_usec * 1000}, NULL);
}

struct timeval clock_timeval(int64_t duration)
{
    duration = LARGER(duration, 0);
    return (struct timeval){.tv_sec = duration / SECOND, .tv_usec = duration % SECOND};
}

void clock_append_iso8601(struct buffer *out, int64_t wall)
{
    instant_append_iso8601(
        out, (struct instant){.seconds = wall / SECOND,
                              .nanoseconds = (int32_t)(wall % SECOND / MILLISECOND * 1000000)});
}
