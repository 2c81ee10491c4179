/* Making a pipeline, looking at it, and ending it. */
#include <stdlib.h>

#include "engine/creator.h"
#include "pipeline/parts.h"
#include "settings/writes.h"

static void on_timer(evutil_socket_t fd, short what, void *pipeline)
{
    (void)fd, (void)what;
    actions_advance(pipeline);
}

/* Adding the timer again would cancel an event_active that is still waiting. */
static void advance_soon(struct pipeline *pipeline)
{
    event_active(pipeline->nudge, EV_TIMEOUT, 0);
}

static struct window *create_window(const struct pipeline *pipeline)
{
    const struct queue_settings *queue = pipeline->options.queue;
    struct window_options options = {
        .batch = queue->batch,
        .failure = queue->failure,
        .ordered = queue->ordered,
        .uniform_requests = !sink_engine(pipeline->sink)->mixes_operations,
        .has_dry_runs = sink_engine(pipeline->sink)->has_dry_runs,
        .several_indexes =
            pipeline->options.only_index == NULL && writes_reach_several_indexes(queue),
        .finite = pipeline->options.until_empty || pipeline->options.only_index != NULL,
        .cannot_requeue = pipeline->options.fed,
        .paused = pipeline->options.paused,
        .max_rate = queue->max_rate,
        .seed = text_hash(text_of(queue->name), (uint64_t)clock_wall()),
        .prefetch = (size_t)queue->prefetch,
        .leased = !pipeline->options.fed && queue->stream_start == NULL,
        .consumer_timeout = pipeline->options.fed ? 0 : queue->consumer_timeout,
        .request_timeout = pipeline->options.settings->sink.timeout,
    };
    /* A batch larger than the prefetch would always wait out its timer. */
    options.batch.max_messages = SMALLER(options.batch.max_messages, queue->prefetch);
    if (options.cannot_requeue)
        options.failure.requeue = REQUEUE_NEVER;
    return window_create(&options);
}

static void create_broker_side(struct pipeline *pipeline, struct event_base *loop)
{
    const struct broker_settings *broker = &pipeline->options.settings->broker;
    const struct queue_settings *queue = pipeline->options.queue;
    const struct log *log = &pipeline->stats.log;
    const struct subscription_listener listener = events_listener(pipeline);
    pipeline->subscription =
        subscription_create(loop, broker, queue, log, &listener, pipeline->options.last_channel);
    pipeline->parker = parker_create(loop, broker, queue, log, actions_on_parked, pipeline);
}

static void start_matcher(void *matcher, const struct sink_job *job)
{
    matcher_start(matcher, job);
}

static const struct queue_settings *first_unpaused(const struct settings *settings)
{
    for (size_t i = 0; i < settings->queue_count; i++)
        if (!settings->queues[i].paused)
            return &settings->queues[i];
    return NULL;
}

/* A request passes through the fetcher, the matcher and the resolver, to the sink. */
static void create_engine_side(struct pipeline *pipeline, struct event_base *loop)
{
    const struct sink_settings *settings = &pipeline->options.settings->sink;
    const struct queue_settings *queue = pipeline->options.queue;
    struct sink *sink = pipeline->sink;
    if (settings->declared.any && pipeline->options.into_index == NULL)
        creator_attach(sink, queue == first_unpaused(pipeline->options.settings));
    pipeline->resolver = resolver_create(sink, settings);
    pipeline->matcher = matcher_create(loop, sink, pipeline->resolver, &queue->batch);
    struct next_stage next = {start_matcher, pipeline->matcher};
    if (pipeline->options.diversion != NULL) {
        pipeline->diverter = diverter_create(loop, pipeline->options.diversion, &pipeline->failure);
        next = (struct next_stage){diverter_start, pipeline->diverter};
    }
    pipeline->fetcher = fetcher_create(loop, pipeline->options.http, queue, pipeline->mapper,
                                       sink_engine(sink), next);
    if (pipeline->options.only_index == NULL && !pipeline->options.paused &&
        writes_have_version_field(queue))
        pipeline->sweeper = sweeper_create(loop, pipeline->matcher, settings, &pipeline->stats.log);
}

bool pipeline_check(struct event_base *loop, const struct settings *settings, struct error *error)
{
    if (!mapper_check(settings, error))
        return false;
    struct sink *sink = sink_create(loop, NULL, &settings->sink, &settings->log, error);
    if (sink != NULL)
        sink_destroy(sink);
    return sink != NULL;
}

struct pipeline *pipeline_create(struct event_base *loop, const struct pipeline_options *options,
                                 struct error *error)
{
    const struct settings *settings = options->settings;
    struct pipeline *pipeline = memory_zeroed(1, sizeof(*pipeline));
    struct log *log = &pipeline->stats.log;
    pipeline->options = *options;
    pipeline->end_offset = INT64_MAX;
    pipeline->last_offset = pipeline->settled_offset = -1;
    *log = settings->log;
    if (options->quiet && log->level == LOG_INFO)
        log->level = LOG_WARN;
    log->context = FIELD_STRING(options->fed ? "file" : "queue", options->queue->name);

    pipeline->mapper = mapper_create(&options->queue->mapping, &settings->sink, error);
    if (pipeline->mapper == NULL)
        goto no_mapper;
    pipeline->sink = sink_create(loop, options->http, &settings->sink, log, error);
    if (pipeline->sink == NULL)
        goto no_sink;

    if (!options->fed)
        create_broker_side(pipeline, loop);
    create_engine_side(pipeline, loop);
    pipeline->window = create_window(pipeline);
    backlog_init(&pipeline->backlog, log);
    pipeline->timer = memory_require(evtimer_new(loop, on_timer, pipeline));
    pipeline->nudge = memory_require(evtimer_new(loop, on_timer, pipeline));
    advance_soon(pipeline);
    return pipeline;

no_sink:
    mapper_destroy(pipeline->mapper);
no_mapper:
    free(pipeline);
    return NULL;
}

struct pipeline_view pipeline_look(const struct pipeline *pipeline)
{
    const struct window *window = pipeline->window;
    const size_t held = pipeline_held(pipeline);
    return (struct pipeline_view){
        .queue = pipeline->options.queue,
        .stats = &pipeline->stats,
        .change_to_stored = window_change_to_stored(window),
        .held = held,
        .oldest_at = window_oldest_at(window),
        .delivered_at = pipeline->delivered_at,
        .last_offset = pipeline->last_offset,
        .started = pipeline->delivered_at != 0,
        .subscribed = pipeline->drain.subscribed,
        .writing = window_is_writing(window),
        .engine_failing = window_is_failing(window),
        .stopped = window_is_stopped(window),
        .at_end = pipeline->sealed && held == 0,
        .hungry = pipeline->drain.subscribed && window_has_room(window) &&
                  held < (size_t)pipeline->options.queue->prefetch,
        .failure = pipeline->failure.text[0] != '\0' ? pipeline->failure.text : NULL,
    };
}

int64_t pipeline_measure_lag(const struct pipeline *pipeline, int64_t now)
{
    const int64_t held = window_oldest_change(pipeline->window, now);
    const int64_t oldest = SMALLER(held, backlog_oldest_change(&pipeline->backlog));
    if (oldest != NEVER)
        return now - oldest;
    return pipeline->drain.subscribed ? 0 : -1;
}

void pipeline_end_at(struct pipeline *pipeline, int64_t offset)
{
    pipeline->end_offset = offset;
}

void pipeline_drain(struct pipeline *pipeline)
{
    if (!pipeline->options.until_empty)
        advance_soon(pipeline);
    pipeline->options.until_empty = true;
}

void pipeline_yield(struct pipeline *pipeline, bool yielding)
{
    if (window_yield(pipeline->window, yielding) && !yielding)
        advance_soon(pipeline);
}

void pipeline_stop(struct pipeline *pipeline, int64_t deadline)
{
    intake_stop(pipeline, deadline);
    advance_soon(pipeline);
}

void pipeline_quit(struct pipeline *pipeline)
{
    repeats_flush(&pipeline->stats.repeats, &pipeline->stats.log, NEVER);
    if (pipeline->options.fed)
        return;
    subscription_quit(pipeline->subscription);
    parker_quit(pipeline->parker);
}

bool pipeline_destroy(struct pipeline *pipeline, int64_t deadline)
{
    if (!pipeline->options.fed && (!subscription_destroy(pipeline->subscription, deadline) ||
                                   !parker_destroy(pipeline->parker, deadline)))
        return false;
    fetcher_destroy(pipeline->fetcher);
    diverter_destroy(pipeline->diverter);
    sink_destroy(pipeline->sink);
    resolver_destroy(pipeline->resolver);
    matcher_destroy(pipeline->matcher);
    sweeper_destroy(pipeline->sweeper);
    window_destroy(pipeline->window);
    backlog_clear(&pipeline->backlog);
    mapper_destroy(pipeline->mapper);
    event_free(pipeline->timer);
    event_free(pipeline->nudge);
    free(pipeline);
    return true;
}
