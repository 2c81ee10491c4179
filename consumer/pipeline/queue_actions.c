/* Brings a queue's deliveries to the window, and the window's decisions to the broker. */
#include <stdlib.h>

#include "model/marker.h"
#include "pipeline/queue.h"

static size_t count_unacked(const struct queue_pipeline *queue)
{
    return window_size(queue->pipeline.window) + queue->backlog.count;
}

void queue_forget_channel(struct queue_pipeline *queue)
{
    if (queue->backlog.count > 0)
        window_on_backlog_returned(queue->pipeline.window, backlog_oldest_change(&queue->backlog),
                                   clock_now());
    backlog_clear(&queue->backlog);
    drain_on_unsubscribed(&queue->drain);
    queue->pipeline.sealed = queue->overflowed = false;
    queue->last_offset = queue->settled_offset;
}

void queue_lose_channel(struct queue_pipeline *queue, const char *error, int64_t now)
{
    struct pipeline *pipeline = &queue->pipeline;
    stats_lost(&pipeline->stats, queue->drain.subscribed, error, now);
    drain_on_lost(&queue->drain, now + link_linger_time(&pipeline->setup.settings->broker));
    queue_forget_channel(queue);
    window_on_lost(pipeline->window, now);
}

static void admit(struct queue_pipeline *queue, struct message *message, int64_t now, int64_t wall)
{
    struct plan *plan = intake_map(&queue->pipeline, message, now, wall);
    if (queue->input.is_copy && reason_is_unreadable(plan->reason))
        plan->reason = REASON_NONE;
    plan->wants_answer = plan->count == 0 && marker_token(message).size > 0;
    intake_admit(&queue->pipeline, message, plan, now);
}

/* Reading goes on when there is no room, since the leader's answers lie behind the deliveries. */
void queue_take(struct queue_pipeline *queue, struct message *message, int64_t now, int64_t wall)
{
    const struct pipeline *pipeline = &queue->pipeline;
    message->received_at = now;
    if (queue->input.terms.stream != NULL)
        queue->last_offset = message_stream_offset(message);
    if (queue->backlog.count == 0 && window_has_room(pipeline->window)) {
        admit(queue, message, now, wall);
        return;
    }
    intake_date(message, mapper_find_time(pipeline->mapper, message, wall), now, wall);
    if (!backlog_push(&queue->backlog, message, window_guards(pipeline->window, message))) {
        queue->overflowed = true;
        free(message);
    }
}

static void admit_backlog(struct queue_pipeline *queue, int64_t now)
{
    while (queue->backlog.count > 0 && window_has_room(queue->pipeline.window)) {
        struct error error;
        struct message *message = backlog_pop(&queue->backlog, &error);
        if (message != NULL) {
            admit(queue, message, now, clock_wall());
        } else {
            subscription_close(queue->subscription);
            queue_lose_channel(queue, error.text, now);
        }
    }
}

static bool next_action(struct pipeline *pipeline, int64_t now, struct action *action)
{
    struct queue_pipeline *queue = queue_of(pipeline);
    admit_backlog(queue, now);
    /* A batch that can get no fuller need not wait for its timer. */
    if (queue->backlog.count > 0 || pipeline->sealed || queue->overflowed ||
        drain_is_dry(&queue->drain))
        window_flush(pipeline->window);
    if (window_next(pipeline->window, now, action))
        return true;
    if (!queue->overflowed || count_unacked(queue) > 0)
        return false;
    /* All that there was room for is settled. Closing the channel makes the rest come again. */
    subscription_close(queue->subscription);
    queue_forget_channel(queue);
    window_on_closed(pipeline->window);
    return window_next(pipeline->window, now, action);
}

static void give_back(struct queue_pipeline *queue, const struct action *action, int64_t now)
{
    const bool closes = action->kind == ACTION_CLOSE;
    assert(closes || action->kind == ACTION_NACK);
    stats_requeue(&queue->pipeline.stats, &action->requeue, closes ? queue->backlog.count : 0, now);
    if (closes) {
        subscription_close(queue->subscription);
        queue_forget_channel(queue);
    } else {
        subscription_requeue(queue->subscription, action->tag, action->count);
        drain_on_return(&queue->drain, now);
    }
}

static void perform(struct pipeline *pipeline, const struct action *action, int64_t now)
{
    struct queue_pipeline *queue = queue_of(pipeline);
    if (action->kind == ACTION_ACK || action->kind == ACTION_ACK_ONE)
        subscription_ack(queue->subscription, action->tag, action->kind == ACTION_ACK,
                         action->count);
    else if (action->kind == ACTION_ASK)
        subscription_call_leader(queue->subscription, now);
    else if (action->kind == ACTION_SUBSCRIBE)
        subscription_open(queue->subscription);
    else if (action->kind == ACTION_PARK && queue->input.terms.stream != NULL)
        actions_park_in_place(pipeline, action->parking, now);
    else if (action->kind == ACTION_PARK)
        parker_park(queue->parker, action->parking);
    else if (action->kind == ACTION_ANSWER)
        parker_answer(queue->parker, action->marker);
    else
        give_back(queue, action, now);
}

static int64_t attend(struct pipeline *pipeline, int64_t now)
{
    struct queue_pipeline *queue = queue_of(pipeline);
    const bool idle = count_unacked(queue) == 0;
    if (idle)
        queue->settled_offset = queue->last_offset;
    parker_hurry(queue->parker, window_awaits_parking(pipeline->window, now));
    if (!queue->input.until_empty || pipeline->stopping)
        return NEVER;
    const enum drain_step step = drain_next(&queue->drain, idle, now);
    if (step == DRAIN_ASK)
        subscription_call_leader(queue->subscription, now);
    if (step == DRAIN_COUNT)
        subscription_close_and_count(queue->subscription);
    return drain_deadline(&queue->drain, idle);
}

static void look(const struct pipeline *pipeline, struct pipeline_view *view)
{
    const struct queue_pipeline *queue = (const struct queue_pipeline *)pipeline;
    view->unacked = count_unacked(queue);
    view->started = queue->delivered_at != 0;
    view->subscribed = queue->drain.subscribed;
    view->delivered_at = queue->delivered_at;
    view->last_offset = queue->last_offset;
}

static void quit(struct pipeline *pipeline)
{
    subscription_quit(queue_of(pipeline)->subscription);
    parker_quit(queue_of(pipeline)->parker);
}

static bool destroy(struct pipeline *pipeline, int64_t deadline)
{
    struct queue_pipeline *queue = queue_of(pipeline);
    if (!subscription_destroy(queue->subscription, deadline) ||
        !parker_destroy(queue->parker, deadline))
        return false;
    backlog_clear(&queue->backlog);
    arena_free(&queue->arena);
    return true;
}

const struct input_calls queue_calls = {
    .next_action = next_action,
    .perform = perform,
    .look = look,
    .attend = attend,
    .quit = quit,
    .destroy = destroy,
};

int64_t pipeline_measure_lag(const struct pipeline *pipeline, int64_t now)
{
    assert(pipeline->input == &queue_calls);
    const struct queue_pipeline *queue = (const struct queue_pipeline *)pipeline;
    const int64_t in_window = window_oldest_change(pipeline->window, now);
    const int64_t oldest = SMALLER(in_window, backlog_oldest_change(&queue->backlog));
    if (oldest != NEVER)
        return now - oldest;
    return queue->drain.subscribed ? 0 : -1;
}
