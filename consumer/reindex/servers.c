/* How the steps of a rebuild reach the broker and the engine. */
#include <inttypes.h>

#include "broker/topology/count.h"
#include "common/os/loop.h"
#include "reindex/steps.h"
#include "settings/writes.h"

#define STOPPING_TIME (3 * SECOND)
#define COUNT_TRIES 20
#define COUNT_PAUSE (500 * MILLISECOND)

void rebuild_poll_broker(struct rebuild *rebuild)
{
    struct publisher *publisher = &rebuild->publisher;
    struct error error;
    if (publisher->link.amqp != NULL && !publisher_poll(publisher, &error))
        publisher_close(publisher);
}

bool rebuild_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                          struct revision *revision, struct error *error)
{
    struct catalog *catalog = &rebuild->catalog;
    struct text json;
    return (catalog->calls->read_record(catalog, rebuild->options->index, &json, revision, error) &&
            record_read(json, arena, record, error)) ||
           FAIL_IN(error, "cannot read the record of %s in %s", rebuild->options->index,
                   rebuild->settings->records_index);
}

/* A wrong URL fails at once, but an engine that has answered is waited for. */
bool rebuild_read(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->catalog;
    struct revision revision;
    if (!rebuild_fetch_record(rebuild, &rebuild->arena, &rebuild->record, &revision, error))
        return false;
    rebuild->record.index = rebuild->options->index;
    sync_client_set_patience(catalog->client, rebuild->settings->sink.timeout);
    return true;
}

bool rebuild_has_broker(const struct rebuild *rebuild)
{
    return rebuild->settings->broker.urls.count > 0 || rebuild->settings->broker.url_file != NULL;
}

bool rebuild_turn(struct rebuild *rebuild, int64_t duration, struct error *error)
{
    loop_turn(rebuild->loop, duration);
    return !rebuild->interrupted || FAIL(error, "stopped by a signal");
}

bool rebuild_connect(struct rebuild *rebuild, struct error *error)
{
    if (!rebuild_has_broker(rebuild))
        return FAIL(error, "this rebuild has queues, but broker.url is not set");
    rebuild_poll_broker(rebuild);
    return publisher_open(&rebuild->publisher, error);
}

bool rebuild_look_at_queue(struct rebuild *rebuild, const char *name, struct queue_state *state,
                           struct error *error)
{
    return rebuild_connect(rebuild, error) &&
           topology_look(&rebuild->publisher.link, name, state, error);
}

/* Between a leader's death and the next election, the broker may answer with an internal error. */
bool rebuild_count_queue(struct rebuild *rebuild, const char *name, struct queue_state *state,
                         struct error *error)
{
    struct link *link = &rebuild->publisher.link;
    for (size_t tries = 1; rebuild_connect(rebuild, error); tries++) {
        if (count_queue(link, name, state, error))
            return true;
        if (link->refusal != AMQP_INTERNAL_ERROR || tries == COUNT_TRIES)
            break;
        loop_pause(rebuild->loop, COUNT_PAUSE);
    }
    return false;
}

bool rebuild_look(struct rebuild *rebuild, const char *name, struct index_look *look,
                  struct error *error)
{
    return rebuild->catalog.calls->look(&rebuild->catalog, name, look, error);
}

struct pipeline *rebuild_start_pipeline(struct rebuild *rebuild, struct pipeline_options options,
                                        const char *into, struct error *error)
{
    struct index_look live;
    if (!rebuild_look(rebuild, rebuild->options->index, &live, error))
        return NULL;
    options.routing = live.routing;
    options.settings = rebuild->settings;
    options.only_index = rebuild->options->index;
    options.into_index = into;
    options.quiet = true;
    return pipeline_create(rebuild->loop, &options, error);
}

/* Requests in flight are awaited, lest one land after whatever comes next. */
void rebuild_end_pipeline(struct rebuild *rebuild, struct pipeline *pipeline)
{
    const int64_t deadline = clock_now() + STOPPING_TIME;
    pipeline_stop(pipeline, clock_now());
    while (!pipeline_look(pipeline).stopped && clock_now() < deadline)
        loop_turn(rebuild->loop, deadline - clock_now());
    pipeline_quit(pipeline);
    if (!pipeline_destroy(pipeline, clock_now() + CLOSING_TIME))
        passive_consumer_exit_stuck();
}

const struct queue_settings *rebuild_choose_model(const struct rebuild *rebuild)
{
    const struct settings *settings = rebuild->settings;
    const struct queue_settings *model = &settings->defaults;
    for (size_t i = settings->queue_count; i-- > 0;) {
        const struct queue_settings *queue = &settings->queues[i];
        if (text_is(text_of(rebuild->options->queue), queue->group))
            return queue;
        if (writes_may_reach(queue, &settings->sink, rebuild->options->index) &&
            (queue->lane == LANE_LIVE || model->lane != LANE_LIVE || model == &settings->defaults))
            model = queue;
    }
    return model;
}

struct queue_settings rebuild_make_queue(struct rebuild *rebuild,
                                         const struct queue_settings *model, const char *name)
{
    return (struct queue_settings){
        .name = name,
        .group = name,
        .dead_queue = arena_format(&rebuild->arena, "%s.dead", name),
        .type = model->type,
        .ordered = true,
        .prefetch = model->prefetch,
        .consumer_timeout = model->consumer_timeout,
        .shards = 1,
        .mapping = model->mapping,
        .batch = model->batch,
        .failure = {REQUEUE_NEVER, model->failure.retry_for,
                    .max_backoff = model->failure.max_backoff},
        .use = USE_AS_FOUND,
    };
}

const char *rebuild_digest(struct rebuild *rebuild, struct text text)
{
    return text.size > 0 ? arena_format(&rebuild->arena, "%016" PRIx64, text_hash(text, 0)) : "";
}
