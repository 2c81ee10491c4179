/* The input that is a queue of the broker: first what the window asks of the broker, then what the
 * broker tells the window. */
#include <assert.h>
#include <stdlib.h>

#include "broker/consume/subscription.h"
#include "broker/publish/parker.h"
#include "model/marker.h"
#include "pipeline/backlog.h"
#include "pipeline/drain.h"
#include "pipeline/parts.h"

#define LONGEST_TURN SECOND
#define REST (100 * MILLISECOND)

struct queue_pipeline {
    struct pipeline pipeline;
    struct queue_input input;
    struct subscription *subscription;
    struct parker *parker;
    struct arena arena; /* Owns the name of a target's dead-letter queue. */
    struct backlog backlog;
    struct drain drain;
    bool drained, deleted;
    int64_t linger_time; /* Of the last channel. */
    int64_t rests_until; /* See must_rest. */
    bool overflowed;     /* There was no room for a delivery, so this channel takes no more. */

    /* In a stream. */
    int64_t first_offset, last_offset; /* Of the messages taken. */
    int64_t settled_offset; /* All is settled up to here. The next channel begins no later. */
    int64_t tag_offset;     /* A message's offset is at least this plus its tag. */
    struct offsets gap;     /* Empty unless one waits for pipeline_take_gap. */
    int64_t end_offset;     /* INT64_MAX unless it is given. */

    /* The input ends with the later of these two. Once one has come, `last_marker` is the other. */
    const char *one_marker, *other_marker, *last_marker;
};

static const struct input_kind queue_input_kind;

static struct queue_pipeline *queue_of(struct pipeline *pipeline)
{
    assert(pipeline->input == &queue_input_kind);
    return (struct queue_pipeline *)pipeline;
}

static size_t count_unacked(const struct queue_pipeline *queue)
{
    return window_size(queue->pipeline.window) + queue->backlog.count;
}

/* The channel has ended, and its unacked messages go back. The caller tells the window how. */
static void forget_channel(struct queue_pipeline *queue)
{
    if (queue->backlog.count > 0)
        window_on_backlog_returned(queue->pipeline.window, backlog_oldest_change(&queue->backlog),
                                   clock_now());
    backlog_clear(&queue->backlog);
    drain_on_unsubscribed(&queue->drain);
    if (queue->pipeline.author != NULL)
        journal_on_unsubscribed(queue->pipeline.author);
    queue->pipeline.sealed = queue->overflowed = false;
    queue->last_offset = queue->settled_offset;
}

static void lose_channel(struct queue_pipeline *queue, const char *error, int64_t now)
{
    struct pipeline *pipeline = &queue->pipeline;
    stats_lost(&pipeline->stats, queue->drain.subscribed, error, now);
    drain_on_lost(&queue->drain, now + queue->linger_time);
    forget_channel(queue);
    window_on_lost(pipeline->window, now);
}

/* What the engine gives an id leaves no entry, so nothing could make up for it. */
static bool needs_judging(const struct plan *plan)
{
    bool is_versioned = true, is_named = true;
    for (const struct operation *at = plan->operations; at < plan->operations + plan->count; at++) {
        is_versioned &= operation_has_version(at);
        is_named &= at->id.size > 0 || at->query != NULL;
    }
    return is_named && !is_versioned;
}

static void treat_as_copy(const struct queue_pipeline *queue, struct message *message,
                          struct plan *plan)
{
    const bool is_dated =
        origin_is_dated(&message->origin) || queue->pipeline.setup.queue->lane == LANE_BACKGROUND;
    message->origin.copied_since = queue->input.copied_since;
    if (reason_is_unreadable(plan->reason))
        plan->reason = REASON_NONE;
    if (queue->input.leaves_dated && is_dated && needs_judging(plan)) {
        plan->count = 0;
        plan->failed = (struct document_name){0};
    }
}

static void admit(struct queue_pipeline *queue, struct message *message, int64_t now, int64_t wall)
{
    struct plan *plan = intake_map(&queue->pipeline, message, now, wall);
    if (queue->input.copied_since != 0)
        treat_as_copy(queue, message, plan);
    plan->wants_answer = plan->count == 0 && marker_token(message).size > 0;
    intake_admit(&queue->pipeline, message, plan, now);
}

static void note_offset(struct queue_pipeline *queue, const struct message *message)
{
    const int64_t offset = message_stream_offset(message);
    if (queue->first_offset < 0)
        queue->first_offset = offset;
    if (message->tag == 1)
        queue->tag_offset = offset - 1;
    const struct offsets passed_over = {.from = LARGER(queue->last_offset + 1, queue->first_offset),
                                        .to = offset};
    if (offsets_are_gap(passed_over) && queue->gap.to == 0)
        queue->gap = passed_over;
    queue->last_offset = offset;
}

static bool has_program(const struct pipeline *pipeline)
{
    return pipeline->setup.queue->mapping.jq.program != NULL;
}

/* A jq program can take seconds over one message, and over each of a thousand. Between those, the
 * loop needs many turns for its other work. */
static bool must_rest(struct queue_pipeline *queue, int64_t began)
{
    if (!has_program(&queue->pipeline))
        return false;
    const int64_t now = clock_now();
    if (now - began > LONGEST_TURN)
        queue->rests_until = now + REST;
    return now < queue->rests_until;
}

/* A background lane may first have to learn when its republish began. */
static bool may_admit(struct pipeline *pipeline, int64_t wall)
{
    if (pipeline->author != NULL)
        pipeline->as_of = journal_lane_date(pipeline->author, wall);
    return pipeline->as_of != NEVER && window_has_room(pipeline->window);
}

/* Reading goes on when there is no room, since the leader's answers lie behind the deliveries. */
static void take(struct queue_pipeline *queue, struct message *message, const struct list *later,
                 int64_t now, int64_t wall)
{
    struct pipeline *pipeline = &queue->pipeline;
    message->received_at = now;
    if (pipeline->author != NULL)
        journal_on_delivery(pipeline->author, message, wall);
    if (queue->input.terms.stream != NULL)
        note_offset(queue, message);
    if (queue->backlog.count == 0 && may_admit(pipeline, wall) && !must_rest(queue, now)) {
        mapper_look_ahead(pipeline->mapper, message, later);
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
    while (queue->backlog.count > 0 && may_admit(&queue->pipeline, clock_wall()) &&
           !must_rest(queue, now)) {
        struct error error;
        struct message *message = backlog_pop(&queue->backlog, &error);
        if (message != NULL) {
            admit(queue, message, now, clock_wall());
        } else {
            subscription_close(queue->subscription);
            lose_channel(queue, error.text, now);
        }
    }
}

static bool next_action(struct queue_pipeline *queue, int64_t now, struct action *action)
{
    const struct pipeline *pipeline = &queue->pipeline;
    if (queue->backlog.count > 0 || subscription_is_delivering(queue->subscription))
        window_expect_more(pipeline->window, now);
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
    forget_channel(queue);
    window_on_closed(pipeline->window, now);
    return window_next(pipeline->window, now, action);
}

static void give_back(struct queue_pipeline *queue, const struct action *action, int64_t now)
{
    const bool closes = action->kind == ACTION_CLOSE;
    stats_requeue(&queue->pipeline.stats, &action->requeue,
                  action->count + (closes ? queue->backlog.count : 0), now);
    if (closes) {
        subscription_close(queue->subscription);
        forget_channel(queue);
    } else {
        subscription_requeue(queue->subscription, action->tag, action->count);
        drain_on_return(&queue->drain, now);
    }
}

static void perform(struct queue_pipeline *queue, const struct action *action, int64_t now)
{
    if (action->kind == ACTION_ACK && queue->input.terms.stream != NULL)
        queue->settled_offset =
            LARGER(queue->settled_offset, queue->tag_offset + (int64_t)action->tag);
    if (action->kind == ACTION_ACK || action->kind == ACTION_ACK_ONE)
        subscription_ack(queue->subscription, action->tag, action->kind == ACTION_ACK,
                         action->count);
    else if (action->kind == ACTION_ASK)
        subscription_call_leader(queue->subscription, now);
    else if (action->kind == ACTION_SUBSCRIBE)
        subscription_open(queue->subscription);
    else if (action->kind == ACTION_PARK && queue->input.terms.stream == NULL)
        parker_park(queue->parker, action->parking);
    else if (action->kind == ACTION_ANSWER)
        parker_answer(queue->parker, action->marker);
    else if (action->kind == ACTION_NACK || action->kind == ACTION_CLOSE)
        give_back(queue, action, now);
    else
        actions_perform(&queue->pipeline, action, now);
}

static int64_t act(struct pipeline *pipeline, int64_t now)
{
    struct queue_pipeline *queue = queue_of(pipeline);
    const int64_t began = now;
    for (struct action action;; perform(queue, &action, now)) {
        admit_backlog(queue, began);
        if (has_program(pipeline))
            now = clock_now(); /* The lease may have run out meanwhile. */
        if (!next_action(queue, now, &action))
            break;
    }
    if (queue->backlog.count > 0 && queue->rests_until > began)
        return SMALLER(queue->rests_until, began + REST);

    const bool idle = count_unacked(queue) == 0;
    if (idle)
        queue->settled_offset = queue->last_offset;
    if (idle && pipeline->author != NULL)
        journal_on_empty(pipeline->author);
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
    view->subscribed = queue->drain.subscribed;
    view->drained = queue->drained;
    view->queue_deleted = queue->deleted;
    view->first_offset = queue->first_offset;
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
    if (queue->subscription != NULL && !subscription_destroy(queue->subscription, deadline))
        return false;
    queue->subscription = NULL;
    if (!parker_destroy(queue->parker, deadline))
        return false;
    backlog_clear(&queue->backlog);
    arena_free(&queue->arena);
    return true;
}

static const struct input_kind queue_input_kind = {
    .noun = "queue",
    .size = sizeof(struct queue_pipeline),
    .act = act,
    .look = look,
    .quit = quit,
    .destroy = destroy,
};

static void on_subscribed(void *context, const struct channel_facts *facts, const char *url)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now();
    stats_subscribed(&pipeline->stats, url, queue->input.terms.prefetch);
    if (facts->has_others && pipeline->delivered_at == 0 && !pipeline_has_target(pipeline))
        window_on_standing_by(pipeline->window);
    pipeline->delivered_at = now;
    queue->linger_time = facts->linger_time;
    window_on_subscribed(pipeline->window, facts->delivery_limit, now);
    drain_on_subscribed(&queue->drain, now);
    if (pipeline->author != NULL)
        journal_on_subscribed(pipeline->author, facts->is_alone, facts->was_empty);
    actions_advance(pipeline);
}

/* The window goes on waiting for a subscription, until the pipeline is stopped. */
static void on_declared(void *context)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    stats_paused(&pipeline->stats);
    pipeline->delivered_at = clock_now();
    if (queue->input.until_empty)
        pipeline_stop(pipeline, pipeline->delivered_at);
    actions_advance(pipeline);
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
    size_t count = 0;
    bool redelivered = false;
    LIST_EACH (link, messages) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        if (pipeline->stopping || queue->overflowed || queue->drain.counting ||
            (pipeline->sealed |= is_end(queue, message)))
            break;
        list_remove(link);
        count++;
        redelivered |= message->redelivered;
        take(queue, message, messages, now, wall);
    }
    if (redelivered)
        stages_expect_replay(pipeline->stages);
    pipeline->delivered_at = now;
    drain_on_delivery(&queue->drain, count, redelivered, now);
    actions_advance(pipeline);
}

static void on_answer(void *context, const struct leader_answer *answer)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now();
    window_on_answer(pipeline->window, answer->asked_at, answer->heard, answer->proven_acks);
    if (queue->input.until_empty) {
        drain_on_answer(&queue->drain, answer->asked_at, answer->empty, now);
        drain_expect(&queue->drain, answer->ready);
    }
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
    queue->drained = result == DRAIN_DONE;
    if (queue->drained)
        LOG(&pipeline->stats.log, LOG_INFO, "queue drained");
    if (result == DRAIN_UNKNOWABLE)
        error_set(&pipeline->failure,
                  "cannot tell whether the queue %s is empty: it has a single active consumer, and "
                  "the user may not look at it; grant the configure right on it",
                  queue->input.terms.queue);
    if (result != DRAIN_NOT_YET)
        pipeline_stop(pipeline, now);
    forget_channel(queue);
    window_on_closed(pipeline->window, now);
    actions_advance(pipeline);
}

static void on_lost(void *context, enum consumer_fault fault, const char *error)
{
    struct queue_pipeline *queue = context;
    struct pipeline *pipeline = &queue->pipeline;
    const int64_t now = clock_now();
    if (fault == FAULT_TIMED_OUT) {
        stats_timed_out(&pipeline->stats, error, now);
        forget_channel(queue);
        window_on_timed_out(pipeline->window, now);
    } else if (fault == FAULT_FINAL || fault == FAULT_DELETED) {
        queue->deleted = fault == FAULT_DELETED;
        error_set(&pipeline->failure, "%s", error);
        pipeline_stop(pipeline, now);
        forget_channel(queue);
        window_on_lost(pipeline->window, now);
    } else {
        lose_channel(queue, error, now);
    }
    actions_advance(pipeline);
}

/* The window is searched once for a group of confirms, and not once for each. */
static void on_parked(void *context, struct parking *parking, const char *error, bool is_last)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    stats_parking(&pipeline->stats, parking, error, now);
    window_on_parked(pipeline->window, parking, error == NULL, now);
    if (is_last)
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
    const struct window_options options = {.finite = input->until_empty,
                                           .paused = terms->paused,
                                           .vouched_until = input->vouched_until,
                                           .prefetch = (size_t)terms->prefetch,
                                           .leased = terms->stream == NULL,
                                           .consumer_timeout = setup->queue->consumer_timeout};
    struct pipeline *pipeline =
        pipeline_create(loop, setup, &queue_input_kind, terms->queue, options, error);
    if (pipeline == NULL)
        return NULL;
    struct queue_pipeline *queue = queue_of(pipeline);
    queue->input = *input;
    queue->input.terms.finite = input->until_empty || pipeline_has_target(pipeline);
    queue->first_offset = queue->last_offset = queue->settled_offset = -1;
    queue->end_offset = INT64_MAX;
    join_broker(queue, loop);
    return pipeline;
}

bool pipeline_take_gap(struct pipeline *pipeline, struct offsets *gap)
{
    struct queue_pipeline *queue = queue_of(pipeline);
    *gap = queue->gap;
    queue->gap = (struct offsets){0};
    return gap->to > 0;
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

int64_t pipeline_measure_lag(const struct pipeline *pipeline, int64_t now)
{
    assert(pipeline->input == &queue_input_kind);
    const struct queue_pipeline *queue = (const struct queue_pipeline *)pipeline;
    const int64_t in_window = window_oldest_change(pipeline->window, now);
    const int64_t oldest = SMALLER(in_window, backlog_oldest_change(&queue->backlog));
    if (oldest != NEVER)
        return now - oldest;
    return queue->drain.subscribed ? 0 : -1;
}
