/* The broker can give our messages to another consumer without our hearing of it: we were frozen,
 * or cut off. So a write goes only within a second of a call that the queue's leader answered. */
#include "batch/state.h"

#define RENEWAL (400 * MILLISECOND)
#define RETRY (100 * MILLISECOND)

bool window_has_lease(const struct window *window, int64_t now)
{
    return !window->options.leased ||
           (window->phase == PHASE_CONSUMING && now < window->lease.until);
}

/* It counts from the call, since the answer may have lain in the socket through a freeze. */
void window_on_answer(struct window *window, int64_t asked_at, bool from_leader)
{
    struct lease *lease = &window->lease;
    lease->asking = false;
    lease->ask_at = asked_at + (from_leader ? RENEWAL : RETRY);
    if (!from_leader)
        return;
    lease->until = asked_at + LEASE;
    if (asked_at >= lease->asked_at)
        lease->answered_call = lease->last_call;
    lease->has_new_acks |= lease->has_unproven_acks && asked_at < lease->asked_at;
    if (!lease->has_new_acks)
        lease->has_unproven_acks = lease->follows_barrier = false;
}

void lease_on_ack(struct window *window)
{
    window->lease.has_new_acks = window->lease.has_unproven_acks = window->options.leased;
}

bool lease_has_proven_acks(struct window *window, uint64_t *call)
{
    struct lease *lease = &window->lease;
    if (*call == 0 && lease->has_unproven_acks)
        *call = lease->wanted_call = lease->last_call + 1;
    return lease->answered_call >= *call;
}

/* It is renewed even while nothing can be sent. A leader that is out of reach for long enough to
 * give us up then leaves a call unanswered, which ends the channel. */
int64_t lease_deadline(const struct window *window)
{
    const bool wanted = window->options.leased && window->phase == PHASE_CONSUMING &&
                        window->size > 0 && !window->lease.asking;
    if (!wanted)
        return NEVER;
    const bool urgent = window->lease.wanted_call > window->lease.last_call ||
                        (window->lease.has_new_acks && barrier_awaits_acks(window));
    return urgent ? 0 : window->lease.ask_at;
}

bool lease_next(struct window *window, int64_t now, struct action *action)
{
    if (now < lease_deadline(window))
        return false;
    window->lease.asking = true;
    window->lease.asked_at = now;
    window->lease.last_call++;
    window->lease.has_new_acks = false;
    *action = (struct action){.kind = ACTION_ASK};
    return true;
}
