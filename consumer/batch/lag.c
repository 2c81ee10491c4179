/* How far the index is behind. A change that goes back to the queue is still unsettled, so its time
 * is remembered until its message comes again, or has evidently gone to another consumer. */
#include "batch/state.h"

/* Returned messages are the first that a subscriber gets, so they are awaited only for so long. */
#define RETURN_TIME (5 * SECOND)

static struct lag_times find_unsettled(const struct window *window, int64_t now)
{
    const struct lag *lag = &window->lag;
    struct lag_times times = {.oldest = NEVER, .untimed = NEVER};
    if (lag->returned.oldest != NEVER && now < lag->awaited_until)
        times = lag->returned;
    LIST_EACH (link, &window->unacked.entries) {
        const struct entry *entry = CONTAINER_OF(link, struct entry, in_window);
        if (entry->settled || (entry->plan->count == 0 && entry->plan->reason == REASON_NONE))
            continue;
        times.oldest = SMALLER(times.oldest, entry->message->changed_at);
        if (!entry->message->has_time)
            times.untimed = SMALLER(times.untimed, entry->message->changed_at);
    }
    return times;
}

int64_t window_oldest_change(const struct window *window, int64_t now)
{
    return find_unsettled(window, now).oldest;
}

const struct histogram *window_change_to_stored(const struct window *window)
{
    return &window->lag.change_to_stored;
}

void lag_on_return(struct window *window, int64_t now)
{
    window->lag.returned = find_unsettled(window, now);
    window->lag.awaited_until = NEVER;
}

void window_on_backlog_returned(struct window *window, int64_t changed_at, int64_t now)
{
    lag_on_return(window, now);
    window->lag.returned.oldest = SMALLER(window->lag.returned.oldest, changed_at);
}

void lag_await_returned(struct window *window, int64_t now)
{
    window->lag.awaited_until = now + RETURN_TIME;
}

/* A message with no time of its own dates from its first delivery, or each requeue would make it
 * new. Nothing says which returned message this one is, so it takes the oldest such date. */
void lag_on_redelivery(struct window *window, struct message *message)
{
    struct lag *lag = &window->lag;
    lag->returned.oldest = NEVER;
    if (!message->has_time && message->received_at < lag->awaited_until)
        message->changed_at = SMALLER(message->changed_at, lag->returned.untimed);
}

void lag_on_ack(struct window *window, const struct entry *entry, int64_t now)
{
    if (entry->message->has_time && entry->plan->count > 0 && entry->refusal == NULL)
        histogram_add(&window->lag.change_to_stored, now - entry->message->changed_at,
                      CHANGE_TO_STORED_UNIT);
}
