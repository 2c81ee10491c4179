/* The life of a subscription: waiting for the engine, consuming, losing the channel, stopping. */
#include <stdlib.h>

#include "batch/state.h"

#define FIRST_PAUSE (100 * MILLISECOND)

struct window *window_create(const struct window_options *options)
{
    const struct backoff backoff = {
        .first = FIRST_PAUSE, .longest = options->failure.max_backoff, .random = options->seed};
    struct window *window = memory_alloc(sizeof(*window));
    *window = (struct window){
        .options = *options,
        .channel = {.phase = PHASE_WAITING, .backoff = backoff, .stop_at = NEVER},
        .pace = {.concurrency = concurrency_start((size_t)options->batch.in_flight),
                 .backoff = backoff,
                 .failing_since = NEVER,
                 .limit = SIZE_MAX},
        .timeout.batch_limit = (size_t)options->batch.max_messages,
        .doubt.vouched_until = options->vouched_until,
        .outage.check = options->paused ? ENGINE_CHECK_NONE : ENGINE_CHECK_PING,
        .parkings = {.backoff = backoff, .stuck_at = NEVER},
        .requeue = {.backoff = backoff, .due_at = NEVER},
        .redeliveries.sort_at = NEVER,
        .schedule.random = options->seed,
        .lag.returned = {.oldest = NEVER, .untimed = NEVER},
    };
    window->options.batch.max_wait =
        SMALLER(options->batch.max_wait, timeout_allowance(options) / 4);
    list_init(&window->unacked.entries);
    list_init(&window->unacked.batches);
    list_init(&window->unacked.writes);
    list_init(&window->unacked.to_park);
    list_init(&window->unacked.to_record);
    list_init(&window->unacked.to_ack);
    list_init(&window->schedule.flights);
    list_init(&window->paths.all);
    list_init(&window->postponed);
    return window;
}

static void forget_messages(struct window *window, int64_t now)
{
    lag_on_return(window, now);
    admission_sort(window);
    requeue_cancel(window);
    parking_clear(window);
    outage_clear(window);
    batches_clear(window);
}

static void forget_channel(struct window *window, int64_t now)
{
    outage_choose_check(window, now);
    forget_messages(window, now);
    window->channel.phase = window->channel.stop_at != NEVER ? PHASE_STOPPED : PHASE_WAITING;
}

void window_destroy(struct window *window)
{
    LIST_EACH (link, &window->schedule.flights)
        schedule_release(window, CONTAINER_OF(link, struct flight, link), 0);
    forget_messages(window, 0);
    blame_free(&window->blame);
    buffer_free(&window->requeue.error);
    write_queues_free(&window->queues);
    free(window);
}

void window_on_subscribed(struct window *window, uint32_t delivery_limit, int64_t now)
{
    assert(window->channel.phase == PHASE_SUBSCRIBING);
    window->channel.phase = PHASE_CONSUMING;
    window->channel.delivery_limit = delivery_limit;
    window->channel.subscribed_at = now;
    window->calls = (struct calls){0};
    window->acks = (struct acks){0};
    window->redeliveries = (struct redeliveries){.sort_at = NEVER};
    arrivals_on_subscribed(window);
    lag_await_returned(window, now);
}

void window_on_lost(struct window *window, int64_t now)
{
    struct channel_life *channel = &window->channel;
    assert(channel->phase == PHASE_SUBSCRIBING || channel->phase == PHASE_CONSUMING);
    /* A subscription that is lost as soon as it is made must not be remade at full speed. */
    if (channel->phase == PHASE_CONSUMING && now - channel->subscribed_at >= SECOND)
        backoff_reset(&channel->backoff);
    channel->subscribe_at = now + backoff_next(&channel->backoff);
    if (window->unacked.count > 0)
        channel->last_ending = ENDING_LOST;
    channel->phase = PHASE_ORPHANED;
    doubt_on_lost(window);
}

void window_on_timed_out(struct window *window, int64_t now)
{
    window_on_lost(window, now);
    window->channel.last_ending = ENDING_TIMED_OUT;
    timeout_on_overrun(window, now);
}

void window_on_closed(struct window *window, int64_t now)
{
    assert(window->channel.phase == PHASE_CONSUMING && window->unacked.count == 0);
    doubt_on_return(window, now);
    window->channel.phase = PHASE_ORPHANED;
}

void window_flush(struct window *window)
{
    struct batch *batch = batches_open_batch(window);
    if (batch != NULL && batch->messages > 0)
        batch->due_at = INT64_MIN;
}

void window_stop(struct window *window, int64_t deadline)
{
    window->channel.stop_at = SMALLER(window->channel.stop_at, deadline);
}

static bool next_while_waiting(struct window *window, int64_t now, struct action *action)
{
    const enum engine_check check =
        doubt_wants_probe(window) ? ENGINE_CHECK_PROBE : window->outage.check;
    if (window->channel.stop_at != NEVER) {
        window->channel.phase = PHASE_STOPPED;
        return false;
    }
    if (window->schedule.in_flight > 0 || now < window->pace.resume_at ||
        now < window->channel.subscribe_at)
        return false;
    if (check != ENGINE_CHECK_NONE) {
        schedule_check(window,
                       check == ENGINE_CHECK_PROBE ? window->blame.harmless->operations : NULL, now,
                       action);
        return true;
    }
    window->channel.phase = PHASE_SUBSCRIBING;
    *action = (struct action){.kind = ACTION_SUBSCRIBE};
    return true;
}

static bool next_requeue(struct window *window, int64_t now, struct action *action)
{
    if (!requeue_is_wanted(window, now))
        return false;
    if (window->unacked.guarded > 0) {
        requeue_rescue_guarded(window);
        return acks_next(window, now, action);
    }
    if (!requeue_next(window, now, action))
        return false;
    window->channel.last_ending = ENDING_CLEAN;
    doubt_on_return(window, now);
    if (action->kind == ACTION_CLOSE) {
        forget_channel(window, now);
    } else {
        calls_on_ack(window, false);
        forget_messages(window, now);
        lag_await_returned(window, now);
    }
    return true;
}

static bool next_while_consuming(struct window *window, int64_t now, struct action *action)
{
    if (admission_watch(window, now))
        window_stop(window, now);
    /* A slow journal must not make the broker take back what is already stored. */
    if (now >= timeout_last_moment(window))
        batches_forgo_records(window);
    if (admission_next(window, action) || acks_next(window, now, action))
        return true;
    if (outage_review(window)) {
        *action = (struct action){.kind = ACTION_STALLED};
        return true;
    }
    schedule_release_witnesses(window, now); /* That may leave more to ack. */
    return acks_next(window, now, action) || next_requeue(window, now, action) ||
           calls_next(window, now, action) || schedule_next(window, now, action);
}

bool window_next(struct window *window, int64_t now, struct action *action)
{
    /* Redeliveries must not race the old channel's requests, so those end first. */
    if (window->channel.phase == PHASE_ORPHANED && window->schedule.in_flight == 0 &&
        window->parkings.in_flight == 0)
        forget_channel(window, now);
    if (doubt_next(window, now, action))
        return true;

    switch (window->channel.phase) {
    case PHASE_WAITING:
        return next_while_waiting(window, now, action);
    case PHASE_SUBSCRIBING:
        return window->channel.stop_at != NEVER && next_requeue(window, now, action);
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
        window->channel.subscribe_at,
        window->channel.stop_at,
        window->pace.resume_at,
        window->doubt.is_open ? window->doubt.ends_at : NEVER,
        schedule_allowed_at(window),
        window->parkings.resume_at,
        window->parkings.stuck_at,
        window->requeue.due_at,
        window->redeliveries.sort_at,
        timeout_deadline(window),
        timeout_last_moment(window),
        calls_deadline(window),
        paths_deadline(window, now),
        postponed_deadline(window, now),
    };
    int64_t soonest = NEVER;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (times[i] > now && times[i] < soonest)
            soonest = times[i];
    return soonest;
}

size_t window_size(const struct window *window)
{
    return window->unacked.count;
}

int64_t window_oldest_at(const struct window *window)
{
    const struct entry *oldest = batches_oldest_entry(window);
    return oldest != NULL ? oldest->admitted_at : NEVER;
}

bool window_is_writing(const struct window *window)
{
    return window->channel.phase == PHASE_CONSUMING && window->schedule.in_flight > 0;
}

bool window_blames_engine(const struct window *window)
{
    return (window->pace.failing_since != NEVER && !window->pace.spares_engine) ||
           window->paths.failing || doubt_has_overdue(window);
}

bool window_is_failing(const struct window *window)
{
    return window->pace.failing_since != NEVER || window_blames_engine(window);
}

bool window_is_stopped(const struct window *window)
{
    return window->channel.phase == PHASE_STOPPED;
}
