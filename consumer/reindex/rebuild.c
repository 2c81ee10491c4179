/* The process's side of a rebuild: its loop, its connections and its record. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "broker/topology/count.h"
#include "common/os/loop.h"
#include "reindex/steps.h"

#define STOPPING_TIME (3 * SECOND)

static void on_signal(evutil_socket_t number, short what, void *context)
{
    struct rebuild *rebuild = context;
    (void)number, (void)what;
    rebuild->interrupted = rebuild->catalog.stopping = true;
    rebuild->catalog.dialogue.patience = 0;
    for (size_t i = 0; i < COUNT_OF(rebuild->signals); i++)
        event_del(rebuild->signals[i]); /* So a second one kills. */
}

static void poll_publisher(struct publisher *publisher)
{
    struct error error;
    if (publisher->link.amqp != NULL && !publisher_poll(publisher, &error))
        publisher_close(publisher);
}

static void on_heartbeat(evutil_socket_t fd, short what, void *context)
{
    struct rebuild *rebuild = context;
    (void)fd, (void)what;
    poll_publisher(&rebuild->publisher);
    lock_keep(rebuild);
}

bool rebuild_open(struct rebuild *rebuild, const struct settings *settings,
                  const struct rebuild_options *options, struct error *error)
{
    *rebuild = (struct rebuild){settings, options, settings->log, .loop = loop_create()};
    rebuild->log.context = FIELD_STRING("index", options->index);
    rebuild->name =
        arena_format(&rebuild->arena, "%" PRIx64 "_%x", (uint64_t)clock_wall(), (unsigned)getpid());
    rebuild->publisher = (struct publisher){
        .link = {&settings->broker, "bulkhop reindex", .publishes = true}, .log = &rebuild->log};
    for (size_t i = 0; i < COUNT_OF(rebuild->signals); i++) {
        rebuild->signals[i] = memory_require(
            evsignal_new(rebuild->loop, i == 0 ? SIGTERM : SIGINT, on_signal, rebuild));
        evsignal_add(rebuild->signals[i], NULL);
    }
    const struct timeval interval = clock_timeval(SECOND / 2);
    rebuild->heartbeat =
        memory_require(event_new(rebuild->loop, -1, EV_PERSIST, on_heartbeat, rebuild));
    event_add(rebuild->heartbeat, &interval);
    return catalog_open(&rebuild->catalog, rebuild->loop, settings, error);
}

void rebuild_close(struct rebuild *rebuild)
{
    lock_release(rebuild);
    publisher_close(&rebuild->publisher);
    catalog_close(&rebuild->catalog);
    for (size_t i = 0; i < COUNT_OF(rebuild->signals); i++)
        event_free(rebuild->signals[i]);
    event_free(rebuild->heartbeat);
    event_base_free(rebuild->loop);
    arena_free(&rebuild->arena);
}

bool rebuild_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                          struct record_revision *revision, struct error *error)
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
    struct record_revision revision;
    if (!rebuild_fetch_record(rebuild, &rebuild->arena, &rebuild->record, &revision, error))
        return false;
    rebuild->record.index = rebuild->options->index;
    catalog->dialogue.patience = rebuild->interrupted ? 0 : rebuild->settings->sink.timeout;
    return true;
}

bool rebuild_has_broker(const struct rebuild *rebuild)
{
    return rebuild->settings->broker.urls.count > 0 || rebuild->settings->broker.url_file != NULL;
}

bool rebuild_save(struct rebuild *rebuild, enum run_state state, struct error *error)
{
    struct record *record = &rebuild->record;
    const bool changes = state != record->state;
    record->state = state;
    record->error = "";
    record->ended_at = run_state_is_open(state) ? 0 : clock_wall();
    if (!owner_write_record(rebuild, state != RUN_BEGINNING, error))
        return false;
    if (changes)
        LOG(&rebuild->log, LOG_INFO, "rebuild", FIELD_STRING("run", record->id),
            FIELD_STRING("state", run_state_name(state)));
    return true;
}

bool rebuild_fail(struct rebuild *rebuild, const struct error *error)
{
    struct error ignored;
    rebuild->record.error = arena_string(&rebuild->arena, text_of(error->text));
    rebuild->catalog.dialogue.patience = 0;
    if (run_state_is_open(rebuild->record.state))
        owner_write_record(rebuild, true, &ignored);
    return false;
}

bool rebuild_refuse(const struct rebuild *rebuild, struct error *error)
{
    static const char *const next[RUN_STATE_COUNT] = {
        [RUN_BEGINNING] = "run 'begin' again, or 'abort'",
        [RUN_LOADING] = "go on with 'load' and 'finish', or 'abort'",
        [RUN_CHECKING] = "go on with 'finish', or 'abort'",
        [RUN_CATCHING_UP] = "go on with 'finish', or 'abort'",
        [RUN_SWAPPING] = "go on with 'finish', or 'abort'",
        [RUN_CLEANING_UP] = "go on with 'finish'",
        [RUN_ABORTING] = "run 'abort' again",
        [RUN_ROLLING_BACK] = "run 'rollback' again, or 'abort'",
    };
    const struct record *record = &rebuild->record;
    if (!run_state_is_open(record->state))
        return FAIL(error, "no rebuild of %s is under way; start one with 'begin' or 'run'",
                    record->index);
    return FAIL(error, "the rebuild %s of %s is already under way, in the state %s; %s", record->id,
                record->index, run_state_name(record->state), next[record->state]);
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
    poll_publisher(&rebuild->publisher);
    return publisher_open(&rebuild->publisher, error);
}

bool rebuild_look_at_queue(struct rebuild *rebuild, const char *name, struct queue_state *state,
                           struct error *error)
{
    return rebuild_connect(rebuild, error) &&
           topology_look(&rebuild->publisher.link, name, state, error);
}

bool rebuild_count_queue(struct rebuild *rebuild, const char *name, struct queue_state *state,
                         struct error *error)
{
    return rebuild_connect(rebuild, error) &&
           count_queue(&rebuild->publisher.link, name, state, error);
}

bool rebuild_look(struct rebuild *rebuild, const char *name, struct index_look *look,
                  struct error *error)
{
    return rebuild->catalog.calls->look(&rebuild->catalog, name, look, error);
}

struct pipeline *rebuild_start_pipeline(struct rebuild *rebuild, struct pipeline_options options,
                                        const char *into, struct error *error)
{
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
        tap_exit_stuck();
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
