/* The life of a subscription: waiting for the engine, consuming, losing the channel, stopping. */
#include <assert.h>
#include <stdlib.h>

#include "batch/state.h"

#define FIRST_PAUSE (100 * MILLISECOND)

struct window *window_create(const struct window_options *options)
{
    const struct backoff backoff = {FIRST_PAUSE, options->failure.max_backoff, options->seed, 0};
    struct window *window = memory_alloc(sizeof(*window));
    *window = (struct window){
        .options = *options,
        .phase = PHASE_WAITING,
        .gate = options->paused ? GATE_OPEN : GATE_PING,
        .stop_at = NEVER,
        .reconnect_backoff = backoff,
        .pace = {.backoff = backoff, .failing_since = NEVER, .limit = SIZE_MAX},
        .concurrency = concurrency_start((size_t)options->batch.in_flight),
        .park_backoff = backoff,
        .requeue_backoff = backoff,
        .requeue_at = NEVER,
        .lag.returned = {NEVER, NEVER},
        .redeliveries.sort_at = NEVER,
        .batch_limit = (size_t)options->batch.max_messages,
        .stuck_at = NEVER,
        .random = options->seed,
    };
    window->options.batch.max_wait =
        SMALLER(options->batch.max_wait, timeout_allowance(options) / 4);
    list_init(&window->redeliveries.entries);
    list_init(&window->batches);
    list_init(&window->unresolved);
    list_init(&window->flights);
    list_init(&window->paths);
    list_init(&window->to_park);
    list_init(&window->to_ack);
    return window;
}

void window_destroy(struct window *window)
{
    for (struct list *link; (link = list_take(&window->flights)) != NULL;)
        schedule_release(window, CONTAINER_OF(link, struct flight, link), 0);
    admission_sort(window);
    batches_clear(window);
    write_queues_free(&window->queues);
    buffer_free(&window->probe_texts);
    for (size_t i = 0; i < COUNT_OF(window->samples); i++)
        buffer_free(&window->samples[i].texts);
    buffer_free(&window->requeue_error);
    free(window);
}

void window_on_subscribed(struct window *window, uint32_t delivery_limit, int64_t now)
{
    assert(window->phase == PHASE_SUBSCRIBING);
    window->phase = PHASE_CONSUMING;
    window->delivery_limit = delivery_limit;
    window->subscribed_at = now;
    window->calls = (struct calls){0};
    lag_await_returned(window, now);
    window->has_progressed = false;
    window->redeliveries.last_returns = 0;
    window->redeliveries.disordered = window->redeliveries.reported = false;
}

void window_on_lost(struct window *window, int64_t now)
{
    assert(window->phase == PHASE_SUBSCRIBING || window->phase == PHASE_CONSUMING);
    /* A subscription that is lost as soon as it is made must not be remade at full speed. */
    if (window->phase == PHASE_CONSUMING && now - window->subscribed_at >= SECOND)
        backoff_reset(&window->reconnect_backoff);
    window->subscribe_at = now + backoff_next(&window->reconnect_backoff);
    if (window->size > 0)
        window->ending = ENDING_LOST;
    window->phase = PHASE_ORPHANED;
}

void window_on_closed(struct window *window)
{
    assert(window->phase == PHASE_CONSUMING && window->size == 0);
    window->phase = PHASE_ORPHANED;
}

void window_flush(struct window *window)
{
    admission_sort(window);
    struct batch *batch = batches_open_batch(window);
    if (batch != NULL && batch->messages > 0)
        batch->due_at = INT64_MIN;
}

bool window_yield(struct window *window, bool yielding)
{
    const bool changes = window->yielding != yielding;
    window->yielding = yielding;
    return changes;
}

void window_stop(struct window *window, int64_t deadline)
{
    window->stop_at = SMALLER(window->stop_at, deadline);
}

static bool next_while_waiting(struct window *window, int64_t now, struct action *action)
{
    if (window->stop_at != NEVER) {
        window->phase = PHASE_STOPPED;
        return false;
    }
    if (window->in_flight > 0 || now < window->pace.resume_at || now < window->subscribe_at)
        return false;
    if (window->gate != GATE_OPEN) {
        schedule_check(window, window->gate == GATE_PROBE ? &window->probe : NULL, now, action);
        return true;
    }
    window->phase = PHASE_SUBSCRIBING;
    *action = (struct action){.kind = ACTION_SUBSCRIBE};
    return true;
}

static bool next_while_consuming(struct window *window, int64_t now, struct action *action)
{
    if (admission_next(window, now, action) || acks_next(window, now, action))
        return true;
    if (outage_review(window)) {
        *action = (struct action){.kind = ACTION_STALLED};
        return true;
    }
    schedule_release_controls(window, now);
    return acks_next(window, now, action) || requeue_next(window, now, action) ||
           calls_next(window, now, action) || schedule_next(window, now, action);
}

bool window_next(struct window *window, int64_t now, struct action *action)
{
    /* Redeliveries must not race the old channel's requests, so those end first. */
    if (window->phase == PHASE_ORPHANED && window->in_flight == 0 && window->parking == 0)
        requeue_forget_channel(window, now);

    switch (window->phase) {
    case PHASE_WAITING:
        return next_while_waiting(window, now, action);
    case PHASE_SUBSCRIBING:
        return window->stop_at != NEVER && requeue_next(window, now, action);
    case PHASE_CONSUMING:
        return next_while_consuming(window, now, action);
    default:
        return false;
    }
}

int64_t window_deadline(const struct window *window, int64_t now)
{
    const struct batch *open = batches_open_batch(window);
    const int64_t failing_since = window->pace.failing_since;
    const int64_t times[] = {
        open != NULL ? open->due_at : NEVER,
        failing_since != NEVER ? failing_since + window->options.failure.retry_for : NEVER,
        window->pace.resume_at,
        window->rate_allows_at,
        window->subscribe_at,
        window->park_at,
        window->requeue_at,
        window->stop_at,
        window->stuck_at,
        window->redeliveries.sort_at,
        timeout_deadline(window),
        calls_deadline(window),
        paths_deadline(window, now),
    };
    int64_t soonest = NEVER;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (times[i] > now && times[i] < soonest)
            soonest = times[i];
    return soonest;
}

size_t window_size(const struct window *window)
{
    return window->size;
}

bool window_is_writing(const struct window *window)
{
    return window->phase == PHASE_CONSUMING && window->in_flight > 0;
}

bool window_is_failing(const struct window *window)
{
    return window->pace.failing_since != NEVER || window->holding;
}

bool window_is_stopped(const struct window *window)
{
    return window->phase == PHASE_STOPPED;
}

void window_on_timed_out(struct window *window, int64_t now)
{
    window_on_lost(window, now);
    window->ending = ENDING_TIMED_OUT;
    timeout_on_overrun(window, now);
}
