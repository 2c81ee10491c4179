/* Gives each message its arrival, by which the journal later tells whether it came before another.
 *
 * A redelivered message first came at some earlier time. Say that 1 and 2 write one document, 2 is
 * parked and acked, and then 1 comes again. It must not pass for the later one. So it gets a floor:
 * a time before which every message of the queue is known to be acked. */
#include "batch/state.h"

/* A redelivery is in queue order only with those that began the channel. */
static bool breaks_series(const struct window *window, const struct message *message)
{
    const struct arrivals *arrivals = &window->arrivals;
    return arrivals->series == 0 ||
           (message->redelivered && (!window->options.ordered || !arrivals->was_redelivered ||
                                     window->redeliveries.disordered));
}

void arrivals_stamp(struct window *window, struct entry *entry)
{
    struct arrivals *arrivals = &window->arrivals;
    struct message *message = entry->message;
    struct origin *origin = &message->origin;
    arrivals->last = LARGER(origin->is_replayed ? 0 : origin->arrival.at, arrivals->last + 1);
    if (breaks_series(window, message))
        arrivals->series = arrivals->last;
    arrivals->was_redelivered = message->redelivered;
    entry->not_before = message->redelivered ? arrivals->floor : arrivals->last;
    const bool is_loose = message->redelivered && entry->plan->reason != REASON_NONE;
    if (!origin->is_replayed)
        origin->arrival = (struct arrival){.at = arrivals->last,
                                           .not_before = entry->not_before,
                                           .receiver = window->options.receiver,
                                           .series = is_loose ? NO_SERIES : arrivals->series};
    origin->is_shared = entry->plan->count > 1;
    for (size_t i = 0; i < entry->plan->count; i++)
        entry->plan->operations[i].origin = origin;
}

static void raise_floor(struct window *window)
{
    struct arrivals *arrivals = &window->arrivals;
    if (window->calls.proven < arrivals->acks_before_next)
        return;
    arrivals->floor = LARGER(arrivals->floor, arrivals->next_floor);
    const struct list *entries = &window->unacked.entries;
    arrivals->next_floor = list_is_empty(entries)
                               ? 0
                               : CONTAINER_OF(entries->next, struct entry, in_window)->not_before;
    arrivals->acks_before_next = window->calls.sent;
}

/* Twice, since the acks before the next floor may be proven already. */
void arrivals_on_proof(struct window *window)
{
    for (int i = 0; i < 2 && window->options.ordered; i++)
        raise_floor(window);
}

void arrivals_on_subscribed(struct window *window)
{
    window->arrivals =
        (struct arrivals){.last = window->arrivals.last, .floor = window->arrivals.floor};
}
