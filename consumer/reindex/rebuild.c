/* The process's side of a rebuild: its loop, its signals and its record. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "common/os/loop.h"
#include "reindex/steps.h"

static void on_signal(evutil_socket_t number, short what, void *context)
{
    struct rebuild *rebuild = context;
    (void)number, (void)what;
    rebuild->interrupted = true;
    sync_client_stop(rebuild->catalog.client);
    if (rebuild->source_client != NULL)
        sync_client_stop(rebuild->source_client);
    for (size_t i = 0; i < COUNT_OF(rebuild->signals); i++)
        event_del(rebuild->signals[i]); /* So a second one kills. */
}

static void on_heartbeat(evutil_socket_t fd, short what, void *context)
{
    struct rebuild *rebuild = context;
    (void)fd, (void)what;
    rebuild_poll_broker(rebuild);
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
    rebuild->engine = engine_of(settings->sink.engine);
    rebuild->catalog = (struct catalog){rebuild->engine->catalog,
                                        sync_client_create(rebuild->loop, &settings->sink, error),
                                        settings->records_index, &rebuild->log};
    if (rebuild->catalog.client == NULL || options->source.kind != FROM_INDEX)
        return rebuild->catalog.client != NULL;
    rebuild->source_client = sync_client_create(rebuild->loop, options->source.sink, error);
    return rebuild->source_client != NULL || FAIL_IN(error, "--from-config");
}

void rebuild_close(struct rebuild *rebuild)
{
    lock_release(rebuild);
    publisher_close(&rebuild->publisher);
    sync_client_destroy(rebuild->catalog.client);
    sync_client_destroy(rebuild->source_client);
    for (size_t i = 0; i < COUNT_OF(rebuild->signals); i++)
        event_free(rebuild->signals[i]);
    event_free(rebuild->heartbeat);
    event_base_free(rebuild->loop);
    arena_free(&rebuild->arena);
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
    sync_client_set_patience(rebuild->catalog.client, 0);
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
