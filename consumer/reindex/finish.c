/* `finish`: check, catch up, swap, clean up. */
#include <string.h>

#include "common/os/loop.h"
#include "reindex/steps.h"

/* Catching up is repeated until a round is this short, as the next one is under the hold. */
#define SHORT_ROUND SECOND
#define MAX_ROUNDS 10
#define REPLICA_POLL (200 * MILLISECOND)

/* The state is saved and the loads are read after that, while a load does the reverse. So one that
 * starts now either sees the state or is seen. */
static bool close_loading(struct rebuild *rebuild, struct error *error)
{
    struct index_look old;
    struct error cause;
    int64_t waiting, parked;
    if (!runtime_look_at_index(rebuild->runtime, rebuild->record.index, &old, error) ||
        !checks_not_yet_live(rebuild, &old, error) ||
        !checks_allow_replacing(rebuild, &old, error) ||
        !rebuild_save(rebuild, RUN_CHECKING, error) || !rebuild_read(rebuild, error))
        return false;
    if (checks_pass_loads(rebuild, &cause) && checks_pass_parked(rebuild, &cause) &&
        catchup_count(rebuild, &waiting, &parked, &cause) &&
        checks_pass_size(rebuild, waiting, &cause))
        return rebuild_save(rebuild, RUN_CATCHING_UP, error);
    return rebuild_save(rebuild, RUN_LOADING, error) && FAIL(error, "%s", cause.text);
}

static bool catch_up(struct rebuild *rebuild, struct error *error)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        const int64_t began = clock_now();
        if (!catchup_apply(rebuild, rebuild->record.new_index, NEVER, error))
            return false;
        if (clock_now() - began < SHORT_ROUND)
            break;
    }
    return true;
}

static bool check_uptime(struct rebuild *rebuild, struct error *error)
{
    struct record *record = &rebuild->record;
    const char *uptime;
    if (record->uptime[0] == '\0')
        return true;
    if (!rebuild->runtime->catalog.calls->tuning->read_uptime(&rebuild->runtime->catalog,
                                                              record->new_index, &uptime, error))
        return false;
    if (strcmp(uptime, record->uptime) != 0)
        return FAIL(error,
                    "a shard of %s restarted or moved, and with --async-translog it may have lost "
                    "writes; run 'bulkhop reindex abort', and start again",
                    record->new_index);
    record->uptime = "";
    return rebuild_save(rebuild, record->state, error);
}

static bool await_replicas(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct index_look old;
    bool replicated = false;
    bool good = runtime_look_at_index(rebuild->runtime, rebuild->record.index, &old, error);
    for (size_t polls = 0; good && !replicated; polls++) {
        if (polls % 50 == 1)
            LOG(&rebuild->runtime->log, LOG_INFO, "waiting for replicas",
                FIELD_STRING("of", rebuild->record.new_index));
        loop_pause(rebuild->runtime->loop, polls > 0 ? REPLICA_POLL : 0);
        good = runtime_turn(rebuild->runtime, 0, error) &&
               catalog->calls->tuning->is_replicated(catalog, rebuild->record.new_index, &old,
                                                     &replicated, error);
    }
    return good;
}

static bool make_durable(struct rebuild *rebuild, struct error *error)
{
    const struct tuning_calls *tuning = rebuild->runtime->catalog.calls->tuning;
    return tuning == NULL || (tuning->restore(&rebuild->runtime->catalog, rebuild->record.new_index,
                                              rebuild->record.usual_settings, error) &&
                              check_uptime(rebuild, error) && await_replicas(rebuild, error));
}

/* Someone may have moved the alias back to an old index by hand. */
static bool drop_oldest(struct rebuild *rebuild, struct error *error)
{
    struct strings *kept = &rebuild->record.kept;
    struct index_look live;
    for (; kept->count > (size_t)rebuild->options->keep; kept->items++, kept->count--) {
        if (!runtime_look_at_index(rebuild->runtime, rebuild->record.index, &live, error))
            return false;
        if (strcmp(live.identity, kept->items[0]) == 0)
            continue;
        if (!rebuild->runtime->catalog.calls->drop(&rebuild->runtime->catalog, kept->items[0],
                                                   error))
            return false;
        LOG(&rebuild->runtime->log, LOG_INFO, "old index deleted",
            FIELD_STRING("name", kept->items[0]));
    }
    return true;
}

static bool advance(struct rebuild *rebuild, struct error *error)
{
    switch (rebuild->record.state) {
    case RUN_LOADING:
    case RUN_CHECKING:
        return close_loading(rebuild, error);
    case RUN_CATCHING_UP:
        return catch_up(rebuild, error) && make_durable(rebuild, error) &&
               checks_pass_parked(rebuild, error) && checks_pass_size(rebuild, 0, error) &&
               catch_up(rebuild, error) && swap_under_hold(rebuild, error);
    default:
        return live_stop_copying(rebuild_live(rebuild), true, error) &&
               drop_oldest(rebuild, error) && rebuild_save(rebuild, RUN_FINISHED, error);
    }
}

bool rebuild_finish(struct rebuild *rebuild, struct error *error)
{
    if (!owner_take_over(rebuild, error))
        return false;
    if (rebuild->record.state < RUN_LOADING || rebuild->record.state > RUN_FINISHED)
        return record_refuse(&rebuild->record, error);
    if (!swap_recover(rebuild, error))
        return rebuild_fail(rebuild, error);
    while (rebuild->record.state != RUN_FINISHED)
        if (!advance(rebuild, error))
            return rebuild_fail(rebuild, error);
    return true;
}
