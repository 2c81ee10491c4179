/* The broker takes back every message once one has been unacked for its consumer timeout, even with
 * requests in flight. So the window returns them first, and learns from each overrun. */
#include "batch/state.h"

int64_t timeout_deadline(const struct window *window)
{
    const struct entry *oldest = batches_oldest_entry(window);
    const int64_t allowance = timeout_allowance(&window->options);
    return oldest != NULL && allowance != NEVER ? oldest->message->received_at + allowance : NEVER;
}

int64_t timeout_last_moment(const struct window *window)
{
    const struct entry *oldest = batches_oldest_entry(window);
    const int64_t timeout = window->options.consumer_timeout;
    return oldest != NULL && timeout > 0 ? oldest->message->received_at + timeout - timeout / 10
                                         : NEVER;
}

/* An engine that turns away large requests may well take small ones, so it is not failing while the
 * requests shrink. A requeue then would forget what its batch has stored, and the batch would never
 * get through in small requests. */
static int64_t engine_failing_since(const struct window *window)
{
    return window->pace.shrinking ? NEVER : window->pace.failing_since;
}

/* If a working engine did not finish even one batch in time, batches are halved. Otherwise the same
 * batch would be begun and given back for ever. The engine counts as working if it did not fail in
 * the first half of the wait.
 *
 * One overrun does not show the broker's timeout: after a freeze, a message and its end may be read
 * together. */
void timeout_on_overrun(struct window *window, int64_t now)
{
    const struct entry *oldest = batches_oldest_entry(window);
    if (oldest == NULL || window->acks.has_progressed)
        return;
    const int64_t waited = now - oldest->message->received_at;
    if (SMALLER(engine_failing_since(window), paths_failing_since(window)) < now - waited / 2)
        return;
    if (window->timeout.overruns++ > 0)
        window->timeout.allowed = LARGER(waited, window->timeout.overran_after);
    window->timeout.overran_after = waited;
    window->timeout.batch_limit =
        (SMALLER(window->timeout.batch_limit, window->unacked.count) + 1) / 2;
}

/* Batches double again after one that was finished with plenty of time to spare. */
void timeout_on_batch(struct window *window, const struct batch *batch, int64_t now)
{
    window->timeout.overruns = 0;
    window->timeout.allowed = 0;
    if (now - batch->report.opened_at < window->timeout.overran_after / 8)
        window->timeout.batch_limit =
            SMALLER(2 * window->timeout.batch_limit, (size_t)window->options.batch.max_messages);
}

/* It waits for a gathering to end, since what follows must go by the order of all the messages. */
bool timeout_has_failed_for_long(const struct window *window, int64_t now)
{
    return !window->options.cannot_requeue && window->redeliveries.sort_at == NEVER &&
           (window->outage.expired ||
            now - window->options.failure.retry_for >= engine_failing_since(window));
}

bool timeout_gives_up(const struct window *window, int64_t now)
{
    return now >= window->channel.stop_at || timeout_has_failed_for_long(window, now) ||
           now >= timeout_deadline(window);
}
