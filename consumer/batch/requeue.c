/* Giving messages back to the broker: for a refusal, after a long outage, before its consumer
 * timeout, or to stop. */
#include "batch/state.h"

const char *requeue_cause_name(enum requeue_cause cause)
{
    static const char *const names[CAUSE_COUNT] = {"refusal", "outage", "stop", "timeout"};
    return names[cause];
}

bool requeue_for_refusal(struct window *window, const struct write *write, struct text error)
{
    const enum requeue policy = window->options.failure.requeue;
    struct batch *batch = write->entry->batch;
    if (policy == REQUEUE_NEVER || window->guarded > 0 ||
        (policy == REQUEUE_ONCE && (batch->redelivered || passing_is_allowed(window))))
        return false;
    if (window->requeue_from == NULL || batch->number < window->requeue_from->number) {
        window->requeue_from = batch;
        window->requeue_error.size = 0;
        buffer_append(&window->requeue_error, error);
    }
    return true;
}

bool window_awaits_parking(const struct window *window, int64_t now)
{
    return window->parking > 0 &&
           (window->phase == PHASE_ORPHANED || timeout_gives_up(window, now));
}

void requeue_forget_channel(struct window *window, int64_t now)
{
    outage_set_gate(window, now);
    lag_on_return(window, now);
    admission_sort(window);
    batches_clear(window);
    window->phase = window->stop_at != NEVER ? PHASE_STOPPED : PHASE_WAITING;
}

/* The last refusal stands, so the first unwritten operation names the document. */
static void park_unwritten(struct window *window, struct entry *entry)
{
    for (size_t i = entry->plan->count; entry->unresolved > 0 && i-- > 0;)
        if (entry->writes[i].queue != NULL)
            batches_refuse(&entry->writes[i], REASON_DELIVERY_LIMIT,
                           TEXT("it could not be written, and a requeue would bring it to the "
                                "queue's delivery limit"));
    for (size_t i = 0; entry->unresolved > 0 && i < entry->plan->count; i++)
        if (entry->writes[i].queue != NULL)
            batches_resolve(window, &entry->writes[i]);
}

/* Settles guarded messages one by one. On an ordered queue, so as to leave no gap, that takes in
 * any that precede them, and a stored one waits for all before it: with 1 unwritten, and 2 stored
 * and guarded, 1 is parked, and only then is 2 acked. Else 1 would come again, and overwrite 2. */
static void rescue_guarded(struct window *window)
{
    const bool ordered = window->options.ordered;
    size_t left = window->guarded;
    bool gap = false;
    LIST_EACH (batch, &window->batches) {
        LIST_EACH (link, &CONTAINER_OF(batch, struct batch, link)->entries) {
            struct entry *entry = CONTAINER_OF(link, struct entry, in_batch);
            if (left == 0)
                return;
            left -= entry->guarded;
            if (!ordered && !entry->guarded)
                continue;
            park_unwritten(window, entry);
            gap |= ordered && !entry->done;
            if (entry->done && !gap)
                list_append(&window->to_ack, &entry->in_pending);
        }
    }
}

static uint64_t newest_tag(const struct window *window)
{
    uint64_t tag = 0;
    LIST_EACH (link, &window->batches) {
        const struct list *entries = &CONTAINER_OF(link, struct batch, link)->entries;
        if (!list_is_empty(entries))
            tag = CONTAINER_OF(entries->previous, struct entry, in_batch)->message->tag;
    }
    return tag;
}

/* A nack lets newer messages overtake the returned ones: with 1-3 nacked, 4 may be on its way, and
 * the order becomes 4, 1-3. Closing the channel returns 4 too. */
static void give_back(struct window *window, enum requeue_cause cause, int64_t now,
                      struct action *action)
{
    const bool nack = cause == CAUSE_REFUSAL && !window->options.ordered;
    *action = (struct action){
        .kind = nack ? ACTION_NACK : ACTION_CLOSE,
        .tag = newest_tag(window),
        .count = window->size,
        .requeue = {cause, window->size,
                    cause == CAUSE_REFUSAL ? buffer_text(&window->requeue_error) : TEXT("")},
    };
    window->ending = ENDING_CLEAN;
    if (nack) {
        lag_on_return(window, now);
        lag_await_returned(window, now);
        batches_clear(window);
    } else {
        requeue_forget_channel(window, now);
    }
}

static bool pause_is_over(struct window *window, int64_t now)
{
    if (window->requeue_at == NEVER)
        window->requeue_at = now + backoff_next(&window->requeue_backoff);
    return now >= window->requeue_at;
}

/* The batches before `requeue_from` are finished and acked first: with [1 2] in flight and 3
 * refused in [3 4], 1 and 2 are acked, and then 3, 4 and all behind them go back. */
bool requeue_next(struct window *window, int64_t now, struct action *action)
{
    const bool stopping = window->stop_at != NEVER;
    const bool refused =
        window->requeue_from != NULL && window->requeue_from == batches_oldest(window);
    const bool gives_up = timeout_gives_up(window, now);
    if (!(refused || gives_up || (stopping && window->size == 0)) || window->in_flight > 0 ||
        window->parking > 0)
        return false;
    if (window->guarded > 0) {
        rescue_guarded(window);
        return acks_next(window, now, action);
    }
    if (!stopping && !gives_up && !pause_is_over(window, now))
        return false;
    const enum requeue_cause cause = stopping                                   ? CAUSE_STOP
                                     : !gives_up                                ? CAUSE_REFUSAL
                                     : timeout_has_failed_for_long(window, now) ? CAUSE_OUTAGE
                                                                                : CAUSE_TIMEOUT;
    if (cause == CAUSE_TIMEOUT)
        timeout_on_overrun(window, now);
    give_back(window, cause, now, action);
    return true;
}
