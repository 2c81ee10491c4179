/* Making a pipeline, looking at it, and ending it. */
#include <assert.h>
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
void pipeline_advance_soon(struct pipeline *pipeline)
{
    event_active(pipeline->nudge, EV_TIMEOUT, 0);
}

/* `options` has what the input knows. */
static void create_window(struct pipeline *pipeline, struct window_options options,
                          const char *name)
{
    const struct queue_settings *queue = pipeline->setup.queue;
    options.batch = queue->batch;
    /* A batch larger than the prefetch would always wait out its timer. */
    options.batch.max_messages = SMALLER(options.batch.max_messages, (int64_t)options.prefetch);
    options.uniform_requests = !sink_engine(pipeline->sink)->mixes_operations;
    options.has_dry_runs = sink_engine(pipeline->sink)->has_dry_runs;
    options.seed = text_hash(text_of(name), (uint64_t)clock_wall());
    options.request_timeout = pipeline->setup.settings->sink.timeout;
    if (pipeline_has_target(pipeline)) {
        options.failure = (struct failure_settings){.requeue = REQUEUE_NEVER,
                                                    .retry_for = queue->failure.retry_for,
                                                    .max_backoff = queue->failure.max_backoff};
        options.ordered = options.finite = true;
        options.max_rate = pipeline->setup.target.max_rate;
    } else {
        options.failure = queue->failure;
        options.ordered = queue->ordered;
        options.several_indexes = writes_reach_several_indexes(queue);
        options.max_rate = queue->max_rate;
    }
    pipeline->index_down = options.failure.index_down;
    pipeline->window = window_create(&options);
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
    const struct sink_settings *settings = &pipeline->setup.settings->sink;
    const struct queue_settings *queue = pipeline->setup.queue;
    struct sink *sink = pipeline->sink;
    if (settings->declared.any && !pipeline_has_target(pipeline))
        creator_attach(sink, queue == first_unpaused(pipeline->setup.settings));
    pipeline->resolver = resolver_create(sink, settings);
    pipeline->matcher = matcher_create(loop, sink, pipeline->resolver, &queue->batch);
    struct next_stage next = {start_matcher, pipeline->matcher};
    if (pipeline->setup.target.diversion != NULL) {
        pipeline->diverter =
            diverter_create(loop, pipeline->setup.target.diversion, &pipeline->failure);
        next = (struct next_stage){diverter_start, pipeline->diverter};
    }
    pipeline->fetcher = fetcher_create(loop, pipeline->setup.http, queue, pipeline->mapper,
                                       sink_engine(sink), next);
    if (!pipeline_has_target(pipeline) && !queue->paused && writes_have_version_field(queue))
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

bool pipeline_open(struct pipeline *pipeline, struct event_base *loop,
                   const struct pipeline_setup *setup, const struct input_description *input,
                   struct error *error)
{
    const struct settings *settings = setup->settings;
    struct log *log = &pipeline->stats.log;
    assert((setup->target.index == NULL) == (setup->target.into == NULL));
    *pipeline =
        (struct pipeline){.setup = *setup, .input = input->calls, .stats.log = settings->log};
    if (pipeline_has_target(pipeline) && log->level == LOG_INFO)
        log->level = LOG_WARN;
    log->context = FIELD_STRING(input->noun, input->name);

    pipeline->mapper = mapper_create(&setup->queue->mapping, &settings->sink, error);
    if (pipeline->mapper == NULL)
        return false;
    pipeline->sink = sink_create(loop, setup->http, &settings->sink, log, error);
    if (pipeline->sink == NULL) {
        mapper_destroy(pipeline->mapper);
        return false;
    }
    create_engine_side(pipeline, loop);
    create_window(pipeline, input->window, input->name);
    pipeline->timer = memory_require(evtimer_new(loop, on_timer, pipeline));
    pipeline->nudge = memory_require(evtimer_new(loop, on_timer, pipeline));
    pipeline_advance_soon(pipeline);
    return true;
}

struct pipeline_view pipeline_look(const struct pipeline *pipeline)
{
    const struct window *window = pipeline->window;
    struct pipeline_view view = {
        .stats = &pipeline->stats,
        .change_to_stored = window_change_to_stored(window),
        .unacked = window_size(window),
        .oldest_at = window_oldest_at(window),
        .writing = window_is_writing(window),
        .engine_failing = window_is_failing(window),
        .stopped = window_is_stopped(window),
        .failure = pipeline->failure.text[0] != '\0' ? pipeline->failure.text : NULL,
    };
    pipeline->input->look(pipeline, &view);
    view.at_end = pipeline->sealed && view.unacked == 0;
    return view;
}

void pipeline_yield(struct pipeline *pipeline, bool yielding)
{
    if (window_yield(pipeline->window, yielding) && !yielding)
        pipeline_advance_soon(pipeline);
}

void pipeline_stop(struct pipeline *pipeline, int64_t deadline)
{
    intake_stop(pipeline, deadline);
    pipeline_advance_soon(pipeline);
}

void pipeline_quit(struct pipeline *pipeline)
{
    repeats_flush(&pipeline->stats.repeats, &pipeline->stats.log, NEVER);
    if (pipeline->input->quit != NULL)
        pipeline->input->quit(pipeline);
}

bool pipeline_destroy(struct pipeline *pipeline, int64_t deadline)
{
    if (pipeline->input->destroy != NULL && !pipeline->input->destroy(pipeline, deadline))
        return false;
    fetcher_destroy(pipeline->fetcher);
    diverter_destroy(pipeline->diverter);
    sink_destroy(pipeline->sink);
    resolver_destroy(pipeline->resolver);
    matcher_destroy(pipeline->matcher);
    sweeper_destroy(pipeline->sweeper);
    window_destroy(pipeline->window);
    mapper_destroy(pipeline->mapper);
    event_free(pipeline->timer);
    event_free(pipeline->nudge);
    free(pipeline);
    return true;
}
