/* What the broker, or a feed, tells the pipeline. */
#include "pipeline/parts.h"

static void on_subscribed(void *context, uint32_t delivery_limit, const char *url)
{
    struct pipeline *pipeline = context;
    stats_subscribed(&pipeline->stats, url, pipeline->options.queue->prefetch);
    intake_begin(pipeline, delivery_limit, clock_now());
    actions_advance(pipeline);
}

/* The window goes on waiting for a subscription, until it is stopped. */
static void on_declared(void *context)
{
    struct pipeline *pipeline = context;
    stats_paused(&pipeline->stats);
    pipeline->delivered_at = clock_now();
    if (pipeline->options.until_empty)
        intake_stop(pipeline, pipeline->delivered_at);
    actions_advance(pipeline);
}

/* The first marker may come again, on another channel. */
static bool is_last_marker(struct pipeline *pipeline, const struct message *message)
{
    const struct text found = message_header(message, MARKER_HEADER);
    for (size_t i = 0; i < COUNT_OF(pipeline->options.markers); i++) {
        const char *marker = pipeline->options.markers[i];
        if (!text_is(found, marker))
            continue;
        if (pipeline->first_marker == NULL)
            pipeline->first_marker = marker;
        return pipeline->first_marker != marker;
    }
    return false;
}

static bool is_end(struct pipeline *pipeline, const struct message *message)
{
    if (pipeline->end_offset != INT64_MAX)
        return message_stream_offset(message) >= pipeline->end_offset;
    return pipeline->options.markers[0] != NULL && is_last_marker(pipeline, message);
}

/* What is not taken stays unacked, and goes back when the channel closes. */
static void on_messages(void *context, struct list *messages)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now(), wall = clock_wall();
    bool redelivered = false;
    LIST_EACH (link, messages) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        if (pipeline->stopping || pipeline->overflowed || pipeline->drain.counting ||
            (pipeline->sealed |= is_end(pipeline, message)))
            break;
        list_remove(link);
        redelivered |= message->redelivered;
        intake_take(pipeline, message, now, wall);
    }
    if (redelivered)
        resolver_expect_replay(pipeline->resolver);
    pipeline->delivered_at = now;
    drain_on_delivery(&pipeline->drain, redelivered, now);
    actions_advance(pipeline);
}

static void on_answer(void *context, const struct leader_answer *answer)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    window_on_answer(pipeline->window, answer->asked_at, answer->heard);
    drain_on_answer(&pipeline->drain, answer->asked_at, answer->empty, now);
    stats_lease(&pipeline->stats, window_has_lease(pipeline->window, now), now - answer->asked_at,
                now);
    actions_advance(pipeline);
}

static void on_counted(void *context, const struct queue_state *state)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    const enum drain_result result = drain_on_counted(&pipeline->drain, state, now);
    if (result == DRAIN_DONE)
        LOG(&pipeline->stats.log, LOG_INFO, "queue drained");
    if (result == DRAIN_UNKNOWABLE)
        error_set(&pipeline->failure,
                  "cannot tell whether the queue %s is empty: it has a single active consumer, and "
                  "the user may not look at it; grant the configure right on it",
                  pipeline->options.queue->name);
    if (result != DRAIN_NOT_YET)
        intake_stop(pipeline, now);
    intake_forget_empty_channel(pipeline);
    actions_advance(pipeline);
}

static void on_lost(void *context, enum consumer_fault fault, const char *error)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    if (fault == FAULT_TIMED_OUT) {
        stats_timed_out(&pipeline->stats, error, now);
        intake_forget_channel(pipeline);
        window_on_timed_out(pipeline->window, now);
    } else if (fault == FAULT_FINAL) {
        error_set(&pipeline->failure, "%s", error);
        intake_stop(pipeline, now);
        window_on_lost(pipeline->window, now);
    } else {
        intake_lose_channel(pipeline, error, now);
    }
    actions_advance(pipeline);
}

struct subscription_listener events_listener(struct pipeline *pipeline)
{
    return (struct subscription_listener){on_subscribed, on_messages, on_answer,  on_counted,
                                          on_lost,       pipeline,    on_declared};
}

void pipeline_feed(struct pipeline *pipeline, struct list *messages, bool last)
{
    on_messages(pipeline, messages);
    message_free_all(messages);
    pipeline->sealed = last;
    if (last || !window_has_room(pipeline->window)) {
        window_flush(pipeline->window);
        actions_advance(pipeline);
    }
}
