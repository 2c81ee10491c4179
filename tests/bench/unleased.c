/* Takes the place of batch/lease.c in a build that shows what the lease costs. */
#include "batch/state.h"

bool window_has_lease(const struct window *window, int64_t now)
{
    (void)window, (void)now;
    return true;
}

void window_on_answer(struct window *window, int64_t asked_at, bool from_leader)
{
    (void)window, (void)asked_at, (void)from_leader;
}

int64_t lease_deadline(const struct window *window)
{
    (void)window;
    return NEVER;
}

bool lease_next(struct window *window, int64_t now, struct action *action)
{
    (void)window, (void)now, (void)action;
    return false;
}

void lease_on_ack(struct window *window)
{
    (void)window;
}

bool lease_has_proven_acks(struct window *window, uint64_t *call)
{
    (void)window;
    *call = 0;
    return true;
}
