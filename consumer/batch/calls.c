/* When the window calls the queue's leader. */
#include "batch/state.h"

bool window_has_lease(const struct window *window, int64_t now)
{
    return !window->options.leased ||
           (window->channel.phase == PHASE_CONSUMING && lease_is_valid(&window->calls.lease, now));
}

void window_on_answer(struct window *window, int64_t asked_at, bool from_leader)
{
    struct calls *calls = &window->calls;
    lease_on_answer(&calls->lease, asked_at, from_leader);
    if (!from_leader)
        return;
    if (asked_at >= calls->asked_at)
        calls->answered_call = calls->last_call;
    calls->has_new_acks |= calls->has_unproven_acks && asked_at < calls->asked_at;
    if (!calls->has_new_acks)
        calls->has_unproven_acks = calls->follows_barrier = false;
}

void calls_on_ack(struct window *window)
{
    window->calls.has_new_acks = window->calls.has_unproven_acks = window->options.leased;
}

void calls_on_barrier_acked(struct window *window)
{
    window->calls.follows_barrier |= window->calls.has_unproven_acks;
}

bool calls_await_proof(const struct window *window)
{
    const struct batch *oldest = batches_oldest(window);
    return window->calls.has_unproven_acks &&
           (window->calls.follows_barrier || (oldest != NULL && oldest->is_barrier));
}

bool calls_has_proven_acks(struct window *window, uint64_t *call)
{
    struct calls *calls = &window->calls;
    if (*call == 0 && calls->has_unproven_acks)
        *call = calls->wanted_call = calls->last_call + 1;
    return calls->answered_call >= *call;
}

/* It is renewed even while nothing can be sent. A leader that is out of reach for long enough to
 * give us up then leaves a call unanswered, which ends the channel. */
int64_t calls_deadline(const struct window *window)
{
    const bool wanted = window->options.leased && window->channel.phase == PHASE_CONSUMING &&
                        window->unacked.count > 0 && !window->calls.lease.calling;
    if (!wanted)
        return NEVER;
    const bool urgent = window->calls.wanted_call > window->calls.last_call ||
                        (window->calls.has_new_acks && calls_await_proof(window));
    return urgent ? 0 : lease_renewal_at(&window->calls.lease);
}

bool calls_next(struct window *window, int64_t now, struct action *action)
{
    if (now < calls_deadline(window))
        return false;
    lease_on_call(&window->calls.lease);
    window->calls.asked_at = now;
    window->calls.last_call++;
    window->calls.has_new_acks = false;
    *action = (struct action){.kind = ACTION_ASK};
    return true;
}
