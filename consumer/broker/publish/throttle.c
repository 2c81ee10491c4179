#include "broker/publish/throttle.h"

#include "broker/topology/count.h"
#include "common/os/clock.h"

#define PAUSE (100 * MILLISECOND)
/* Time lost to sleeping too long, or to confirms, is made up for, but no more than this. */
#define BURST (100 * MILLISECOND)

bool throttle_will_look(const struct throttle *throttle)
{
    return throttle->max_depth > 0 && throttle->allowance == 0;
}

static bool look(struct throttle *throttle, struct link *link, struct error *error)
{
    size_t depth = 0;
    for (size_t i = 0; i < throttle->queue_count; i++) {
        struct queue_state state;
        if (!count_queue(link, throttle->queues[i]->name, &state, error))
            return false;
        if (state.hidden)
            return FAIL_IN(error, "--max-depth needs the right to look at the queue");
        depth += state.ready;
    }
    if (depth <= throttle->max_depth)
        throttle->allowance = throttle->max_depth - depth + throttle->max_depth / 10 + 1;
    return true;
}

bool throttle_await(struct throttle *throttle, struct publisher *publisher, bool *may_send,
                    struct error *error)
{
    if (throttle_will_look(throttle) && !look(throttle, &publisher->link, error))
        return false;
    const int64_t now = clock_now();
    *may_send = !throttle_will_look(throttle) && throttle->next_at <= now + PAUSE;
    clock_sleep(*may_send ? throttle->next_at - now : PAUSE);
    if (!*may_send)
        return publisher_poll(publisher, error);

    throttle->allowance -= throttle->max_depth > 0;
    if (throttle->rate > 0)
        throttle->next_at = (throttle->next_at > 0 ? LARGER(throttle->next_at, now - BURST) : now) +
                            (SECOND + (int64_t)throttle->rate / 2) / (int64_t)throttle->rate;
    return true;
}
