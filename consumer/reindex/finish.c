/* The steps that check the new index, and bring it up to date, while the consumers still write. */
#include "common/os/loop.h"
#include "reindex/steps.h"
#include "reindex/totals.h"

#define REPLICA_POLL (200 * MILLISECOND)

static bool check_loaded(struct rebuild *rebuild, struct error *error)
{
    int64_t old_count, waiting, parked, to_carry;
    return checks_pass_loads(rebuild, error) && checks_pass_parked(rebuild, error) &&
           checks_count_live(rebuild->runtime, &old_count, error) &&
           catchup_count(rebuild_live(rebuild), &waiting, &parked, error) &&
           carry_count_changes(rebuild, &to_carry, error) &&
           checks_pass_size(rebuild, old_count, waiting + to_carry, error);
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

/* Where no document may go, live changes must not look like a loss. Catching up between the counts
 * brings in those that were created. Deletes come and go by round, while a real loss stays. */
static bool check_caught_up_size(struct rebuild *rebuild, struct error *error)
{
    const bool is_tight = totals_end_in_silence(&rebuild->record);
    for (int round = 0; round < (is_tight ? MAX_ROUNDS : 1); round++) {
        int64_t old_count;
        if (!checks_count_live(rebuild->runtime, &old_count, error) ||
            (is_tight && !catch_up(rebuild, error)))
            return false;
        if (checks_pass_size(rebuild, old_count, 0, error))
            return true;
    }
    return false;
}

/* After the flush a restart loses nothing, so the record forgets the uptime. */
static bool check_uptime(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct record *record = &rebuild->record;
    const char *uptime;
    if (record->uptime[0] == '\0')
        return true;
    if (!catalog->calls->tuning->read_uptime(catalog, record->new_index, &uptime, error))
        return false;
    if (strcmp(uptime, record->uptime) != 0)
        return FAIL(error,
                    "a shard of %s restarted or moved, and with --async-translog it may have lost "
                    "writes; run 'bulkhop reindex abort', and start again",
                    record->new_index);
    record->uptime = "";
    return owner_save(rebuild, error);
}

static bool await_replicas(struct runtime *runtime, const char *name, struct error *error)
{
    struct catalog *catalog = &runtime->catalog;
    struct index_look old;
    bool replicated = false;
    bool good = runtime_look_at_index(runtime, runtime->index, &old, error);
    for (size_t polls = 0; good && !replicated; polls++) {
        if (polls % 50 == 1)
            LOG(&runtime->log, LOG_INFO, "waiting for replicas", FIELD_STRING("of", name));
        loop_pause(runtime->loop, polls > 0 ? REPLICA_POLL : 0);
        good = runtime_turn(runtime, 0, error) &&
               catalog->calls->tuning->is_replicated(catalog, name, &old, &replicated, error);
    }
    return good;
}

static bool make_durable(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const struct tuning_calls *tuning = catalog->calls->tuning;
    const char *name = rebuild->record.new_index;
    return tuning == NULL ||
           (tuning->restore(catalog, name, rebuild->record.usual_settings, error) &&
            check_uptime(rebuild, error) && await_replicas(rebuild->runtime, name, error));
}

bool finish_take_step(struct rebuild *rebuild, enum step step, struct error *error)
{
    switch (step) {
    case STEP_CHECK_LOADED:
        return check_loaded(rebuild, error);
    case STEP_CATCH_UP:
        return catch_up(rebuild, error);
    case STEP_MAKE_DURABLE:
        return make_durable(rebuild, error);
    default:
        assert(step == STEP_CHECK_CAUGHT_UP);
        return checks_pass_parked(rebuild, error) && check_caught_up_size(rebuild, error);
    }
}
