/* One process at a time may change a run. The lock keeps others from starting, but a process can
 * lose the lock unawares. So each writes its name into the record, and writes only while the record
 * still has that name. */
#include <string.h>

#include "reindex/steps.h"

/* Loads write their own part of the record meanwhile, once a second each. */
#define MAX_TRIES 100

bool owner_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                        struct revision *revision, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const char *index = rebuild->runtime->index;
    struct text json;
    return (catalog->calls->read_record(catalog, index, &json, revision, error) &&
            record_read(json, arena, record, error)) ||
           FAIL_IN(error, "cannot read the record of %s in %s", index, catalog->records_index);
}

/* A wrong URL fails at once, but an engine that has answered is waited for. */
bool rebuild_read(struct rebuild *rebuild, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    struct revision revision;
    if (!owner_fetch_record(rebuild, &runtime->arena, &rebuild->record, &revision, error))
        return false;
    rebuild->record.index = runtime->index;
    sync_client_set_patience(runtime->catalog.client, runtime->settings->sink.timeout);
    return true;
}

static bool change_record(struct runtime *runtime, struct record_change *change,
                          struct error *error)
{
    struct catalog *catalog = &runtime->catalog;
    return catalog->calls->write_record(catalog, runtime->index, change, error) ||
           FAIL_IN(error, "cannot write the record in %s", catalog->records_index);
}

static bool claim(struct rebuild *rebuild, struct error *error)
{
    struct buffer json = {0};
    record_write_owner(&rebuild->record, rebuild->runtime->process, &json);
    const bool good =
        change_record(rebuild->runtime,
                      &(struct record_change){.json = buffer_text(&json), .merge = true}, error);
    buffer_free(&json);
    return good && rebuild_read(rebuild, error);
}

/* Without a lock the last owner may be alive, so it is deposed only by our first change. */
bool owner_take_over(struct rebuild *rebuild, struct error *error)
{
    const bool locks = runtime_has_broker(rebuild->runtime);
    if (rebuild->owner != NULL)
        return rebuild_read(rebuild, error);
    if (!lock_take(&rebuild->lock, error) || !rebuild_read(rebuild, error))
        return false;
    const bool claims = locks && run_state_is_open(rebuild->record.state);
    rebuild->owner = claims ? rebuild->runtime->process : rebuild->record.owner;
    return !claims || claim(rebuild, error);
}

static bool check_owner(struct rebuild *rebuild, struct revision *revision, struct error *error)
{
    struct arena arena = {0};
    struct record stored;
    const bool good =
        owner_fetch_record(rebuild, &arena, &stored, revision, error) &&
        (strcmp(stored.owner, rebuild->owner) == 0 ||
         strcmp(stored.owner, rebuild->runtime->process) == 0 ||
         FAIL(error, "another process has taken the rebuild of %s over", rebuild->runtime->index));
    arena_free(&arena);
    return good;
}

bool owner_is_named(struct rebuild *rebuild, struct error *error)
{
    struct revision revision;
    return check_owner(rebuild, &revision, error);
}

/* The lock comes first: a process that had it in between has left its name in the record. */
static bool confirm(struct rebuild *rebuild, struct revision *revision, struct error *error)
{
    return lock_confirm(&rebuild->lock, error) && check_owner(rebuild, revision, error);
}

bool owner_confirm(struct rebuild *rebuild, struct error *error)
{
    struct revision revision;
    return confirm(rebuild, &revision, error);
}

bool owner_write_record(struct rebuild *rebuild, bool merge, struct error *error)
{
    struct revision revision;
    struct buffer json = {0};
    assert(rebuild->owner != NULL);
    rebuild->record.owner = rebuild->runtime->process;
    record_write(&rebuild->record, &json);
    struct record_change change = {
        .json = buffer_text(&json), .merge = merge, .over = &revision, .outdated = true};
    bool good = false;
    for (int tries = 0; !good && change.outdated && tries < MAX_TRIES; tries++) {
        change.outdated = false;
        good =
            confirm(rebuild, &revision, error) && change_record(rebuild->runtime, &change, error);
    }
    buffer_free(&json);
    if (good)
        rebuild->owner = rebuild->runtime->process;
    return good;
}

/* A new run replaces the whole record, and with it the entries of the last run's loads. */
bool owner_save(struct rebuild *rebuild, struct error *error)
{
    struct record *record = &rebuild->record;
    record->error = "";
    record->ended_at = run_state_is_open(record->state) ? 0 : clock_wall();
    return owner_write_record(rebuild, record->state != RUN_BEGINNING, error);
}
