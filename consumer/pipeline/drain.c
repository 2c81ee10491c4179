#include "pipeline/drain.h"

#include "common/clock.h"

#define QUIET_TIME (10 * MILLISECOND)
#define RECOUNT_TIME (100 * MILLISECOND)

static void start_over(struct drain *drain, int64_t ask_at)
{
    drain->stale = true;
    drain->zeros = 0;
    drain->ask_at = ask_at;
}

void drain_on_subscribed(struct drain *drain, int64_t now)
{
    drain->subscribed = true;
    start_over(drain, now + QUIET_TIME);
}

void drain_on_unsubscribed(struct drain *drain)
{
    drain->subscribed = drain->asking = false;
    start_over(drain, 0);
}

void drain_on_delivery(struct drain *drain, int64_t now)
{
    drain->doubt_until = 0;
    start_over(drain, now + QUIET_TIME);
}

void drain_on_return(struct drain *drain, int64_t doubt_until)
{
    drain->doubt_until = doubt_until;
    start_over(drain, 0);
}

void drain_on_depth(struct drain *drain, uint32_t ready, int64_t now)
{
    drain->asking = false;
    if (drain->stale)
        return;
    drain->zeros = ready == 0 ? drain->zeros + 1 : 0;
    drain->ask_at = now + (ready > 0 ? RECOUNT_TIME : drain_is_dry(drain) ? 0 : QUIET_TIME);
}

int64_t drain_deadline(const struct drain *drain, bool idle)
{
    if (!drain->subscribed || drain->asking ||
        (drain_is_dry(drain) && (!idle || drain->asked_idle)))
        return NEVER;
    return LARGER(drain->ask_at, drain->doubt_until);
}

bool drain_should_ask(struct drain *drain, bool idle, int64_t now)
{
    if (now < drain_deadline(drain, idle))
        return false;
    drain->asking = true;
    drain->stale = false;
    drain->asked_idle = idle;
    return true;
}

bool drain_is_dry(const struct drain *drain)
{
    return drain->zeros >= 2;
}

bool drain_is_done(const struct drain *drain, bool idle)
{
    return idle && drain_is_dry(drain) && drain->asked_idle && !drain->asking;
}
