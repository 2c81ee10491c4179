/* From the broker, or a feed, through the mapper into the window. */
#include <stdlib.h>

#include "pipeline/parts.h"

void intake_forget_channel(struct pipeline *pipeline)
{
    backlog_clear(&pipeline->backlog);
    drain_on_unsubscribed(&pipeline->drain);
    pipeline->sealed = pipeline->overflowed = false;
    pipeline->last_offset = pipeline->settled_offset;
}

static void forget_empty_channel(struct pipeline *pipeline)
{
    intake_forget_channel(pipeline);
    window_on_closed(pipeline->window);
}

bool intake_recover(struct pipeline *pipeline)
{
    if (!pipeline->overflowed || pipeline_held(pipeline) > 0)
        return false;
    subscription_close(pipeline->subscription);
    forget_empty_channel(pipeline);
    return true;
}

static void lose_channel(struct pipeline *pipeline, const char *error, int64_t now)
{
    journal_lost(&pipeline->journal, pipeline->drain.subscribed, error, now);
    drain_on_lost(&pipeline->drain, now + link_ghost_time(&pipeline->options.settings->broker));
    intake_forget_channel(pipeline);
    window_on_lost(pipeline->window, now);
}

static bool is_unreadable(enum reason reason)
{
    return reason == REASON_INVALID_JSON || reason == REASON_INVALID_ENCODING ||
           reason == REASON_TOO_DEEP;
}

static void admit(struct pipeline *pipeline, struct message *message, int64_t now, int64_t wall)
{
    const struct pipeline_options *options = &pipeline->options;
    struct plan *plan = mapper_map(pipeline->mapper, message, wall);
    if (options->only_index != NULL)
        plan_redirect(plan, text_of(options->only_index), text_of(options->into_index));
    if (options->parking == PARK_READABLE && is_unreadable(plan->reason))
        plan->reason = REASON_NONE;
    pipeline->journal.skipped += plan->count == 0 && plan->reason == REASON_NONE;
    window_admit(pipeline->window, message, plan, now);
}

void intake_from_backlog(struct pipeline *pipeline, int64_t now)
{
    while (pipeline->backlog.count > 0 && window_has_room(pipeline->window)) {
        struct error error;
        struct message *message = backlog_pop(&pipeline->backlog, &error);
        if (message != NULL) {
            admit(pipeline, message, now, clock_wall());
        } else {
            subscription_close(pipeline->subscription);
            lose_channel(pipeline, error.text, now);
        }
    }
    if (pipeline->backlog.count > 0 || pipeline->sealed || pipeline->overflowed ||
        drain_is_dry(&pipeline->drain))
        window_flush(pipeline->window);
}

void intake_begin(struct pipeline *pipeline, uint32_t delivery_limit, int64_t now)
{
    pipeline->delivered_at = now;
    window_on_subscribed(pipeline->window, delivery_limit, now);
    drain_on_subscribed(&pipeline->drain, now);
}

static void on_subscribed(void *context, uint32_t delivery_limit, const char *url)
{
    struct pipeline *pipeline = context;
    journal_subscribed(&pipeline->journal, url, pipeline->options.queue->prefetch);
    intake_begin(pipeline, delivery_limit, clock_now());
    actions_advance(pipeline);
}

/* The first marker may come again, on another channel. */
static bool is_last_marker(struct pipeline *pipeline, const struct message *message)
{
    const struct text found =
        message_attribute(message, ATTRIBUTE_HEADER, TEXT(MARKER_HEADER)).value;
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

/* Reading goes on when there is no room, since the leader's answers lie behind the deliveries. */
static void take(struct pipeline *pipeline, struct message *message, int64_t now, int64_t wall)
{
    message->received_at = now;
    if (pipeline->options.queue->stream_start != NULL)
        pipeline->last_offset = message_stream_offset(message);
    /* A feed cannot deliver again, so it does without the backlog and its risks. */
    if (pipeline->options.fed ||
        (pipeline->backlog.count == 0 && window_has_room(pipeline->window))) {
        admit(pipeline, message, now, wall);
    } else if (!backlog_push(&pipeline->backlog, message,
                             window_guards(pipeline->window, message))) {
        pipeline->overflowed = true;
        free(message);
    }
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
        take(pipeline, message, now, wall);
    }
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
    journal_lease(&pipeline->journal, window_has_lease(pipeline->window, now),
                  now - answer->asked_at, now);
    actions_advance(pipeline);
}

static void on_counted(void *context, const struct queue_state *state)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    const enum drain_result result = drain_on_counted(&pipeline->drain, state, now);
    if (result == DRAIN_DONE)
        LOG(&pipeline->journal.log, LOG_INFO, "queue drained");
    if (result == DRAIN_UNKNOWABLE)
        error_set(&pipeline->failure,
                  "cannot tell whether the queue %s is empty: it has a single active consumer, and "
                  "the user may not look at it; grant the configure right on it",
                  pipeline->options.queue->name);
    if (result != DRAIN_NOT_YET)
        pipeline_stop(pipeline, now);
    forget_empty_channel(pipeline);
    actions_advance(pipeline);
}

static void on_lost(void *context, enum consumer_fault fault, const char *error)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    if (fault == FAULT_TIMED_OUT) {
        journal_timed_out(&pipeline->journal, error, now);
        intake_forget_channel(pipeline);
        window_on_timed_out(pipeline->window, now);
    } else if (fault == FAULT_FINAL) {
        error_set(&pipeline->failure, "%s", error);
        pipeline_stop(pipeline, now);
        window_on_lost(pipeline->window, now);
    } else {
        lose_channel(pipeline, error, now);
    }
    actions_advance(pipeline);
}

struct subscription_listener intake_listener(struct pipeline *pipeline)
{
    return (struct subscription_listener){on_subscribed, on_messages, on_answer,
                                          on_counted,    on_lost,     pipeline};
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
