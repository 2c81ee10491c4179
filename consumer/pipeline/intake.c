/* From the broker, or a feed, through the mapper into the window. */
#include <stdlib.h>

#include "pipeline/parts.h"

void intake_forget_channel(struct pipeline *pipeline)
{
    backlog_clear(&pipeline->backlog);
    drain_on_unsubscribed(&pipeline->drain);
    pipeline->sealed = false;
}

static void lose_channel(struct pipeline *pipeline, const char *error, int64_t now)
{
    /* The broker may not notice a dead link before its heartbeats run out. */
    const int64_t unnoticed =
        pipeline_held(pipeline) > 0 ? 3 * pipeline->options.settings->broker.heartbeat : 0;
    journal_lost(&pipeline->journal, pipeline->drain.subscribed, error, now);
    if (pipeline->drain.subscribed)
        drain_on_return(&pipeline->drain, now + RETURN_TIME + unnoticed);
    intake_forget_channel(pipeline);
    window_on_lost(pipeline->window, now);
}

static void admit(struct pipeline *pipeline, struct message *message, int64_t now, int64_t wall)
{
    const struct pipeline_options *options = &pipeline->options;
    struct plan *plan = mapper_map(pipeline->mapper, message, wall);
    if (options->only_index != NULL)
        plan_redirect(plan, text_of(options->only_index), text_of(options->into_index));
    if (options->parking == PARK_UNWRITTEN)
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
    if (pipeline->backlog.count > 0 || pipeline->sealed || drain_is_dry(&pipeline->drain))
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

static bool is_end(const struct pipeline *pipeline, const struct message *message)
{
    if (pipeline->end_offset != INT64_MAX)
        return message_stream_offset(message) >= pipeline->end_offset;
    return pipeline->options.marker != NULL &&
           text_is(message_attribute(message, ATTRIBUTE_HEADER, TEXT(MARKER_HEADER)).value,
                   pipeline->options.marker);
}

/* What is not taken stays unacked, and goes back when the channel closes. */
static void on_messages(void *context, struct list *messages)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now(), wall = clock_wall();
    LIST_EACH (link, messages) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        pipeline->sealed |= is_end(pipeline, message);
        if (pipeline->stopping || pipeline->sealed)
            break;
        list_remove(link);

        /* A feed cannot deliver again, so it does without the backlog and its risks. */
        if (pipeline->options.fed ||
            (pipeline->backlog.count == 0 && window_has_room(pipeline->window)))
            admit(pipeline, message, now, wall);
        else
            backlog_push(&pipeline->backlog, message);
    }
    pipeline->delivered_at = now;
    drain_on_delivery(&pipeline->drain, now);
    actions_advance(pipeline);
}

static void on_depth(void *context, uint32_t ready)
{
    struct pipeline *pipeline = context;
    drain_on_depth(&pipeline->drain, ready, clock_now());
    actions_advance(pipeline);
}

static void on_lost(void *context, const char *error)
{
    lose_channel(context, error, clock_now());
    actions_advance(context);
}

struct subscription_listener intake_listener(struct pipeline *pipeline)
{
    return (struct subscription_listener){on_subscribed, on_messages, on_depth, on_lost, pipeline};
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
