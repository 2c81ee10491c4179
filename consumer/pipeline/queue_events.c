/* Makes a pipeline on a queue, and handles what the broker tells it. */
#include <stdlib.h>

#include "pipeline/queue.h"

static void on_subscribed(void *context, uint32_t delivery_limit, const char *url)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now();
    stats_subscribed(&pipeline->stats, url, queue->input.terms.prefetch);
    queue->delivered_at = now;
    window_on_subscribed(pipeline->window, delivery_limit, now);
    drain_on_subscribed(&queue->drain, now);
    actions_advance(pipeline);
}

/* The window goes on waiting for a subscription, until the pipeline is stopped. */
static void on_declared(void *context)
{
    struct queue_pipeline *queue = context;
    stats_paused(&queue->pipeline.stats);
    queue->delivered_at = clock_now();
    if (queue->input.until_empty)
        intake_stop(&queue->pipeline, queue->delivered_at);
    actions_advance(&queue->pipeline);
}

/* The first marker may come again, on another channel, so counting to two would not do. */
static bool is_last_marker(struct queue_pipeline *queue, const struct message *message)
{
    const struct text found = message_header(message, MARKER_HEADER);
    if (queue->last_marker != NULL)
        return text_is(found, queue->last_marker);
    if (text_is(found, queue->one_marker))
        queue->last_marker = queue->other_marker;
    else if (text_is(found, queue->other_marker))
        queue->last_marker = queue->one_marker;
    return false;
}

static bool is_end(struct queue_pipeline *queue, const struct message *message)
{
    if (queue->end_offset != INT64_MAX)
        return message_stream_offset(message) >= queue->end_offset;
    return queue->one_marker != NULL && is_last_marker(queue, message);
}

/* What is not taken stays unacked, and goes back when the channel closes. */
static void on_messages(void *context, struct list *messages)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now(), wall = clock_wall();
    bool redelivered = false;
    LIST_EACH (link, messages) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        if (pipeline->stopping || queue->overflowed || queue->drain.counting ||
            (pipeline->sealed |= is_end(queue, message)))
            break;
        list_remove(link);
        redelivered |= message->redelivered;
        queue_take(queue, message, now, wall);
    }
    if (redelivered)
        stages_expect_replay(pipeline->stages);
    queue->delivered_at = now;
    drain_on_delivery(&queue->drain, redelivered, now);
    actions_advance(pipeline);
}

static void on_answer(void *context, const struct leader_answer *answer)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now();
    window_on_answer(pipeline->window, answer->asked_at, answer->heard, answer->proven_acks);
    if (queue->input.until_empty)
        drain_on_answer(&queue->drain, answer->asked_at, answer->empty, now);
    stats_lease(&pipeline->stats, window_has_lease(pipeline->window, now), now - answer->asked_at,
                now);
    actions_advance(pipeline);
}

static void on_counted(void *context, const struct queue_state *state)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now();
    const enum drain_result result = drain_on_counted(&queue->drain, state, now);
    if (result == DRAIN_DONE)
        LOG(&pipeline->stats.log, LOG_INFO, "queue drained");
    if (result == DRAIN_UNKNOWABLE)
        error_set(&pipeline->failure,
                  "cannot tell whether the queue %s is empty: it has a single active consumer, and "
                  "the user may not look at it; grant the configure right on it",
                  queue->input.terms.queue);
    if (result != DRAIN_NOT_YET)
        intake_stop(pipeline, now);
    queue_forget_channel(queue);
    window_on_closed(pipeline->window);
    actions_advance(pipeline);
}

static void on_lost(void *context, enum consumer_fault fault, const char *error)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now();
    if (fault == FAULT_TIMED_OUT) {
        stats_timed_out(&pipeline->stats, error, now);
        queue_forget_channel(queue);
        window_on_timed_out(pipeline->window, now);
    } else if (fault == FAULT_FINAL) {
        error_set(&pipeline->failure, "%s", error);
        intake_stop(pipeline, now);
        window_on_lost(pipeline->window, now);
    } else {
        queue_lose_channel(queue, error, now);
    }
    actions_advance(pipeline);
}

static void on_parked(void *context, struct parking *parking, const char *error)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    stats_parking(&pipeline->stats, parking, error, now);
    window_on_parked(pipeline->window, parking, error == NULL, now);
    actions_advance(pipeline);
}

static bool has_lease(void *window)
{
    return window_has_lease(window, clock_now());
}

static struct dead_queue choose_dead_queue(struct queue_pipeline *queue)
{
    const struct queue_settings *settings = queue->pipeline.setup.queue;
    const char *name = queue->input.terms.queue;
    if (!pipeline_has_target(&queue->pipeline))
        return topology_dead_queue_of(settings);
    return (struct dead_queue){.origin = name,
                               .name = arena_format(&queue->arena, "%s.dead", name),
                               .type = settings->type};
}

static void join_broker(struct queue_pipeline *queue, struct event_base *loop)
{
    struct pipeline *pipeline = &queue->pipeline;
    const struct broker_settings *broker = &pipeline->setup.settings->broker;
    const struct log *log = &pipeline->stats.log;
    const struct dead_queue dead = choose_dead_queue(queue);
    const struct subscription_listener listener = {
        .on_subscribed = on_subscribed,
        .on_declared = on_declared,
        .on_messages = on_messages,
        .on_answer = on_answer,
        .on_counted = on_counted,
        .on_lost = on_lost,
        .context = queue,
    };
    queue->subscription = subscription_start(loop, broker, &queue->input.terms, log, &listener,
                                             queue->input.last_channel);
    queue->parker = parker_create(loop, broker, &dead, log, on_parked, pipeline);
    pipeline->lease = (struct write_guard){.allows = has_lease, .context = pipeline->window};
    backlog_init(&queue->backlog, log);
}

struct pipeline *pipeline_from_queue(struct event_base *loop, const struct pipeline_setup *setup,
                                     const struct queue_input *input, struct error *error)
{
    const struct subscription_terms *terms = &input->terms;
    struct queue_pipeline *queue = memory_alloc(sizeof(*queue));
    *queue = (struct queue_pipeline){
        .input = *input,
        .last_offset = -1,
        .settled_offset = -1,
        .end_offset = INT64_MAX,
    };
    const struct input_description description = {
        .calls = &queue_calls,
        .noun = "queue",
        .name = terms->queue,
        .window = {.finite = input->until_empty,
                   .paused = terms->paused,
                   .prefetch = (size_t)terms->prefetch,
                   .leased = terms->stream == NULL,
                   .consumer_timeout = setup->queue->consumer_timeout},
    };
    if (!pipeline_open(&queue->pipeline, loop, setup, &description, error)) {
        free(queue);
        return NULL;
    }
    join_broker(queue, loop);
    return &queue->pipeline;
}

void pipeline_end_at(struct pipeline *pipeline, int64_t offset)
{
    queue_of(pipeline)->end_offset = offset;
}

void pipeline_end_at_markers(struct pipeline *pipeline, const char *one, const char *other)
{
    queue_of(pipeline)->one_marker = one;
    queue_of(pipeline)->other_marker = other;
}

void pipeline_drain(struct pipeline *pipeline)
{
    struct queue_pipeline *queue = queue_of(pipeline);
    if (!queue->input.until_empty)
        pipeline_advance_soon(pipeline);
    queue->input.until_empty = true;
}
