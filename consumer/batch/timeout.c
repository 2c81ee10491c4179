/* The broker takes back every message once one has been unacked for its consumer timeout, even with
 * requests in flight. So the window returns them first, and learns when it was too late. */
#include "batch/state.h"

int64_t timeout_deadline(const struct window *window)
{
    const struct entry *oldest = batches_oldest_entry(window);
    const int64_t allowance = timeout_allowance(&window->options);
    return oldest != NULL && allowance != NEVER ? oldest->message->received_at + allowance : NEVER;
}

/* An engine that turns away large requests may well take small ones. */
static int64_t engine_failing_since(const struct window *window)
{
    return window->pace.shrinking ? NEVER : window->pace.failing_since;
}

/* If a working engine did not finish one batch in time, a smaller one may fit. Otherwise the same
 * batch would be begun and given back for ever. An engine that failed only of late was working. */
void timeout_on_overrun(struct window *window, int64_t now)
{
    const struct entry *oldest = batches_oldest_entry(window);
    if (oldest == NULL || window->has_progressed)
        return;
    const int64_t held_for = now - oldest->message->received_at;
    if (SMALLER(engine_failing_since(window), paths_failing_since(window)) < now - held_for / 2)
        return;
    window->timed_out_after = held_for;
    window->batch_limit = (SMALLER(window->batch_limit, window->size) + 1) / 2;
}

void timeout_on_batch(struct window *window, const struct batch *batch, int64_t now)
{
    if (batch->messages == 0)
        return;
    window->has_progressed = true;
    if (now - batch->report.opened_at < window->timed_out_after / 8)
        window->batch_limit =
            SMALLER(2 * window->batch_limit, (size_t)window->options.batch.max_messages);
}

/* A requeue forgets what its batch has stored, so it would never get through in small requests. */
bool timeout_has_failed_for_long(const struct window *window, int64_t now)
{
    return !window->options.cannot_requeue &&
           (window->outage_expired ||
            now - window->options.failure.retry_for >= engine_failing_since(window));
}

bool timeout_gives_up(const struct window *window, int64_t now)
{
    return now >= window->stop_at || timeout_has_failed_for_long(window, now) ||
           now >= timeout_deadline(window);
}
