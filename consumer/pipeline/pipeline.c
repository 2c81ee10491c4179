#include "pipeline/pipeline.h"

#include <stdlib.h>

#include "batch/window.h"
#include "broker/parker.h"
#include "broker/subscription.h"
#include "common/clock.h"
#include "mapping/mapper.h"
#include "pipeline/backlog.h"
#include "pipeline/drain.h"
#include "pipeline/fetcher.h"
#include "pipeline/journal.h"
#include "sink/sink.h"

/* By then the broker has returned messages to their queue, if it knows that they are unwanted. */
#define RETURN_TIME (2 * SECOND)

struct pipeline {
    struct pipeline_options options;
    struct log log;
    struct subscription *subscription;
    struct backlog backlog;
    struct mapper *mapper;
    struct window *window;
    struct fetcher *fetcher;
    struct sink *sink;
    struct parker *parker;
    struct drain drain;
    struct event *timer;
    bool stopping, stopped;
};

static void advance(struct pipeline *pipeline);

static size_t held(const struct pipeline *pipeline)
{
    return window_size(pipeline->window) + pipeline->backlog.count;
}

static void forget_channel(struct pipeline *pipeline)
{
    backlog_clear(&pipeline->backlog);
    drain_on_unsubscribed(&pipeline->drain);
}

static void lose_channel(struct pipeline *pipeline, const char *error, int64_t now)
{
    LOG(&pipeline->log, LOG_WARN,
        pipeline->drain.subscribed ? "subscription lost; reconnecting"
                                   : "cannot subscribe; retrying",
        FIELD_STRING("error", error));
    /* The broker may not notice a dead link before its heartbeats run out. */
    if (pipeline->drain.subscribed)
        drain_on_return(
            &pipeline->drain,
            now + RETURN_TIME +
                (held(pipeline) > 0 ? 3 * pipeline->options.settings->broker.heartbeat : 0));
    forget_channel(pipeline);
    window_on_lost(pipeline->window, now);
}

static void admit(struct pipeline *pipeline, struct message *message, int64_t now)
{
    window_admit(pipeline->window, message, mapper_map(pipeline->mapper, message, clock_wall()),
                 now);
}

static void admit_backlog(struct pipeline *pipeline, int64_t now)
{
    while (pipeline->backlog.count > 0 && window_has_room(pipeline->window)) {
        struct error error;
        struct message *message = backlog_pop(&pipeline->backlog, &error);
        if (message != NULL) {
            admit(pipeline, message, now);
        } else {
            subscription_close(pipeline->subscription);
            lose_channel(pipeline, error.text, now);
        }
    }
    if (pipeline->backlog.count > 0 || drain_is_dry(&pipeline->drain))
        window_flush(pipeline->window);
}

static void on_subscribed(void *context, uint32_t delivery_limit, const char *url)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    LOG(&pipeline->log, LOG_INFO, "subscribed", FIELD_STRING("broker", url),
        FIELD_NUMBER("prefetch", pipeline->options.queue->prefetch));
    window_on_subscribed(pipeline->window, delivery_limit, now);
    drain_on_subscribed(&pipeline->drain, now);
    advance(pipeline);
}

static void on_messages(void *context, struct list *messages)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    if (pipeline->stopping)
        return; /* They stay unacked, and go back when the channel closes. */
    for (struct list *link; (link = list_take(messages)) != NULL;) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        if (pipeline->backlog.count == 0 && window_has_room(pipeline->window))
            admit(pipeline, message, now);
        else
            backlog_push(&pipeline->backlog, message);
    }
    drain_on_delivery(&pipeline->drain, now);
    advance(pipeline);
}

static void on_depth(void *context, uint32_t ready)
{
    struct pipeline *pipeline = context;
    drain_on_depth(&pipeline->drain, ready, clock_now());
    advance(pipeline);
}

static void on_lost(void *context, const char *error)
{
    lose_channel(context, error, clock_now());
    advance(context);
}

static void on_reply(void *context, void *request, const struct verdict *verdicts)
{
    struct pipeline *pipeline = context;
    journal_reply(&pipeline->log, request, verdicts);
    window_on_reply(pipeline->window, request, verdicts, clock_now());
    advance(pipeline);
}

static void on_parked(void *context, void *parking, const char *error)
{
    struct pipeline *pipeline = context;
    journal_parking(&pipeline->log, parking, error);
    window_on_parked(pipeline->window, parking, error == NULL, clock_now());
    advance(pipeline);
}

static void on_timer(evutil_socket_t fd, short what, void *pipeline)
{
    (void)fd, (void)what;
    advance(pipeline);
}

static void send_request(struct pipeline *pipeline, struct request *request)
{
    const struct sink_job job = {
        .operations = request->operations,
        .count = request->count,
        .alone = request->isolated && request->count == 1,
        .probe = request->kind == REQUEST_PROBE,
        .done = on_reply,
        .context = pipeline,
        .token = request,
    };
    fetcher_start(pipeline->fetcher, &job);
}

static void give_back(struct pipeline *pipeline, const struct action *action, int64_t now)
{
    const bool closes = action->kind == ACTION_CLOSE;
    journal_requeue(&pipeline->log, &action->requeue, closes ? pipeline->backlog.count : 0);
    drain_on_return(&pipeline->drain, now + RETURN_TIME);
    if (closes) {
        subscription_close(pipeline->subscription);
        forget_channel(pipeline);
    } else {
        subscription_requeue(pipeline->subscription, action->tag);
    }
}

static void perform(struct pipeline *pipeline, const struct action *action, int64_t now)
{
    switch (action->kind) {
    case ACTION_SUBSCRIBE:
        subscription_open(pipeline->subscription);
        break;
    case ACTION_SEND:
        send_request(pipeline, action->request);
        break;
    case ACTION_PARK:
        parker_park(pipeline->parker, action->parking->message,
                    reason_name(action->parking->reason), action->parking->error, action->parking);
        break;
    case ACTION_ACK_ONE:
    case ACTION_ACK:
        subscription_ack(pipeline->subscription, action->tag, action->kind == ACTION_ACK);
        break;
    case ACTION_NACK:
    case ACTION_CLOSE:
        give_back(pipeline, action, now);
        break;
    case ACTION_REPORT:
        journal_batch(&pipeline->log, &action->batch, now);
    }
}

static void perform_all(struct pipeline *pipeline, int64_t now)
{
    struct action action;
    for (admit_backlog(pipeline, now); window_next(pipeline->window, now, &action);
         admit_backlog(pipeline, now))
        perform(pipeline, &action, now);
}

/* Returns when to look again. */
static int64_t watch_drain(struct pipeline *pipeline, int64_t now)
{
    const bool idle = held(pipeline) == 0;
    if (!pipeline->options.until_empty || pipeline->stopping)
        return NEVER;
    if (drain_should_ask(&pipeline->drain, idle, now))
        subscription_ask_depth(pipeline->subscription);
    if (!drain_is_done(&pipeline->drain, idle))
        return drain_deadline(&pipeline->drain, idle);
    LOG(&pipeline->log, LOG_INFO, "queue drained");
    pipeline_stop(pipeline, now);
    return now;
}

/* Every event ends here. */
static void advance(struct pipeline *pipeline)
{
    const int64_t now = clock_now();
    perform_all(pipeline, now);
    subscription_hold(pipeline->subscription, backlog_overflows(&pipeline->backlog));

    const int64_t drain_at = watch_drain(pipeline, now);
    const int64_t window_at = window_deadline(pipeline->window, now);
    const int64_t wake_at = SMALLER(drain_at, window_at);
    const struct timeval delay = clock_timeval(wake_at - now);
    if (wake_at != NEVER)
        evtimer_add(pipeline->timer, &delay);
    if (window_is_stopped(pipeline->window) && !pipeline->stopped) {
        pipeline->stopped = true;
        pipeline->options.on_stopped(pipeline->options.context);
    }
}

static struct window *create_window(const struct pipeline *pipeline)
{
    const struct queue_settings *queue = pipeline->options.queue;
    struct window_options options = {
        .batch = queue->batch,
        .failure = queue->failure,
        .ordered = queue->ordered,
        .uniform_requests = sink_needs_uniform_jobs(pipeline->sink),
        .seed = text_hash(text_of(queue->name), (uint64_t)clock_wall()),
    };
    /* A batch larger than the prefetch would always wait out its timer. */
    options.batch.max_messages = SMALLER(options.batch.max_messages, queue->prefetch);
    return window_create(&options);
}

struct pipeline *pipeline_create(struct event_base *loop, const struct pipeline_options *options,
                                 struct error *error)
{
    const struct settings *settings = options->settings;
    struct pipeline *pipeline = memory_zeroed(1, sizeof(*pipeline));
    pipeline->options = *options;
    pipeline->log = settings->log;
    pipeline->log.context = FIELD_STRING("queue", options->queue->name);
    pipeline->mapper = mapper_create(&options->queue->mapping, &settings->sink, error);
    if (pipeline->mapper == NULL)
        goto no_mapper;
    pipeline->sink = sink_create(loop, &settings->sink, &pipeline->log, error);
    if (pipeline->sink == NULL)
        goto no_sink;

    const struct subscription_listener listener = {on_subscribed, on_messages, on_depth, on_lost,
                                                   pipeline};
    pipeline->subscription =
        subscription_create(loop, &settings->broker, options->queue, &pipeline->log, &listener);
    pipeline->parker =
        parker_create(loop, &settings->broker, options->queue, &pipeline->log, on_parked, pipeline);
    pipeline->fetcher = fetcher_create(loop, options->queue, pipeline->mapper, pipeline->sink);
    pipeline->window = create_window(pipeline);
    backlog_init(&pipeline->backlog, &pipeline->log);
    pipeline->timer = memory_require(evtimer_new(loop, on_timer, pipeline));
    event_active(pipeline->timer, EV_TIMEOUT, 0);
    return pipeline;

no_sink:
    mapper_destroy(pipeline->mapper);
no_mapper:
    free(pipeline);
    return NULL;
}

void pipeline_stop(struct pipeline *pipeline, int64_t deadline)
{
    pipeline->stopping = true;
    window_stop(pipeline->window, deadline);
    event_active(pipeline->timer, EV_TIMEOUT, 0);
}

void pipeline_quit(struct pipeline *pipeline)
{
    subscription_quit(pipeline->subscription);
    parker_quit(pipeline->parker);
}

bool pipeline_destroy(struct pipeline *pipeline, int64_t deadline)
{
    if (!subscription_destroy(pipeline->subscription, deadline) ||
        !parker_destroy(pipeline->parker, deadline))
        return false;
    fetcher_destroy(pipeline->fetcher);
    sink_destroy(pipeline->sink);
    window_destroy(pipeline->window);
    backlog_clear(&pipeline->backlog);
    mapper_destroy(pipeline->mapper);
    event_free(pipeline->timer);
    free(pipeline);
    return true;
}
