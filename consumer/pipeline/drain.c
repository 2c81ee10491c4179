#include "pipeline/drain.h"

#include "common/base/duration.h"

#define QUIET_TIME (4 * MILLISECOND)
#define RECOUNT_TIME (100 * MILLISECOND)
#define DOUBTING_TIME SECOND

void drain_on_return(struct drain *drain, int64_t now)
{
    drain->zeros = 0;
    drain->changed_at = now;
    drain->ask_at = now + (drain->expected > 0 ? RECOUNT_TIME : QUIET_TIME);
}

void drain_on_subscribed(struct drain *drain, int64_t now)
{
    drain->subscribed = true;
    drain_on_return(drain, now);
}

void drain_on_unsubscribed(struct drain *drain)
{
    *drain = (struct drain){.count_at = drain->count_at, .doubt_until = drain->doubt_until};
}

void drain_on_lost(struct drain *drain, int64_t doubt_until)
{
    if (drain->subscribed)
        drain->doubt_until = doubt_until;
}

void drain_on_delivery(struct drain *drain, size_t count, bool redelivered, int64_t now)
{
    drain->expected -= SMALLER(count, drain->expected);
    if (redelivered)
        drain->doubt_until = 0;
    drain_on_return(drain, now);
}

void drain_on_answer(struct drain *drain, int64_t asked_at, bool empty, int64_t now)
{
    drain->asking = false;
    if (asked_at <= drain->changed_at)
        return;
    drain->zeros = empty ? drain->zeros + 1 : 0;
    drain->ask_at = now + (empty ? QUIET_TIME : RECOUNT_TIME);
}

void drain_expect(struct drain *drain, size_t ready)
{
    drain->expected = ready;
}

enum drain_result drain_on_counted(struct drain *drain, const struct queue_state *state,
                                   int64_t now)
{
    if (state->ready > 0)
        return DRAIN_NOT_YET;
    if ((state->consumers > 0 || state->hidden) && now < drain->doubt_until) {
        drain->count_at = now + DOUBTING_TIME;
        return DRAIN_NOT_YET;
    }
    return state->counted ? DRAIN_DONE : DRAIN_UNKNOWABLE;
}

int64_t drain_deadline(const struct drain *drain, bool idle)
{
    if (!drain->subscribed || drain->counting)
        return NEVER;
    if (drain_is_dry(drain))
        return idle ? drain->count_at : NEVER;
    return drain->asking ? NEVER : drain->ask_at;
}

enum drain_step drain_next(struct drain *drain, bool idle, int64_t now)
{
    if (now < drain_deadline(drain, idle))
        return DRAIN_WAIT;
    drain->counting = drain_is_dry(drain);
    drain->asking = !drain->counting;
    return drain->counting ? DRAIN_COUNT : DRAIN_ASK;
}

bool drain_is_dry(const struct drain *drain)
{
    return drain->zeros >= 2;
}
