/* When the window calls the queue's leader: to renew the lease, and to have acks proven. */
#include "batch/state.h"

/* The pause between calls, while acks that something waits for stay unproven. */
#define POLL (20 * MILLISECOND)

bool window_has_lease(const struct window *window, int64_t now)
{
    return !window->options.leased ||
           (window->channel.phase == PHASE_CONSUMING && lease_is_valid(&window->calls.lease, now));
}

void window_on_answer(struct window *window, int64_t asked_at, bool from_leader,
                      uint64_t proven_acks)
{
    lease_on_answer(&window->calls.lease, asked_at, from_leader);
    window->calls.poll_at = asked_at + POLL;
    window->calls.proven = proven_acks;
    arrivals_on_proof(window);
}

void calls_on_ack(struct window *window, bool covers_writes)
{
    window->calls.sent += window->options.leased;
    if (covers_writes)
        window->calls.last_write = window->calls.sent;
}

void calls_on_barrier_acked(struct window *window)
{
    window->calls.last_barrier = window->calls.last_write;
}

/* A barrier waits only for the acks of messages that write. If it waited for those of skipped
 * messages too, a stream of them could keep it waiting for ever. */
static uint64_t needed_for_sending(const struct window *window)
{
    const struct batch *oldest = batches_oldest(window);
    return oldest != NULL && oldest->is_barrier ? window->calls.last_write
                                                : window->calls.last_barrier;
}

bool calls_await_proof(const struct window *window)
{
    return window->calls.proven < needed_for_sending(window);
}

bool calls_prove_for_marker(struct window *window, struct batch *batch)
{
    if (batch->ack_before_marker == 0)
        batch->ack_before_marker = window->calls.before_marker = window->calls.sent;
    return window->calls.proven >= batch->ack_before_marker;
}

/* The lease is renewed even while nothing can be sent. A leader that is out of reach for long
 * enough to give the consumer up then leaves a call unanswered, which ends the channel. */
int64_t calls_deadline(const struct window *window)
{
    const struct calls *calls = &window->calls;
    if (!window->options.leased || window->channel.phase != PHASE_CONSUMING ||
        window->unacked.count == 0 || calls->lease.calling)
        return NEVER;
    const uint64_t for_sending = needed_for_sending(window);
    const uint64_t needed = LARGER(for_sending, calls->before_marker);
    if (calls->proven >= needed)
        return lease_renewal_at(&calls->lease);
    return needed > calls->before_call ? 0 : calls->poll_at;
}

bool calls_next(struct window *window, int64_t now, struct action *action)
{
    if (now < calls_deadline(window))
        return false;
    lease_on_call(&window->calls.lease);
    window->calls.before_call = window->calls.sent;
    *action = (struct action){.kind = ACTION_ASK};
    return true;
}
