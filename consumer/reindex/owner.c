/* One process at a time may change a run. The lock keeps others from starting, but its holder can
 * lose it unawares. So each writes its name into the record, and writes only while that stands. */
#include <string.h>

#include "reindex/steps.h"

/* Loads write their own part of the record meanwhile, once a second each. */
#define MAX_TRIES 100

bool owner_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                        struct revision *revision, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct text json;
    return (catalog->calls->read_record(catalog, rebuild->runtime->index, &json, revision, error) &&
            record_read(json, arena, record, error)) ||
           FAIL_IN(error, "cannot read the record of %s in %s", rebuild->runtime->index,
                   rebuild->runtime->settings->records_index);
}

/* A wrong URL fails at once, but an engine that has answered is waited for. */
bool rebuild_read(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct revision revision;
    if (!owner_fetch_record(rebuild, &rebuild->runtime->arena, &rebuild->record, &revision, error))
        return false;
    rebuild->record.index = rebuild->runtime->index;
    sync_client_set_patience(catalog->client, rebuild->runtime->settings->sink.timeout);
    return true;
}

static bool claim(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct buffer json = {0};
    record_write_owner(&rebuild->record, rebuild->runtime->process, &json);
    const bool good =
        catalog->calls->write_record(catalog, rebuild->record.index,
                                     &(struct record_change){buffer_text(&json), .merge = true},
                                     error) ||
        FAIL_IN(error, "cannot write the record in %s", rebuild->runtime->settings->records_index);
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

/* The lock comes first: whoever has had it in between has left their name. */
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
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct revision revision;
    struct buffer json = {0};
    rebuild->record.owner = rebuild->runtime->process;
    record_write(&rebuild->record, &json);
    struct record_change change = {buffer_text(&json), merge, &revision, .outdated = true};
    bool good = false;
    for (int tries = 0; !good && change.outdated && tries < MAX_TRIES; tries++) {
        change.outdated = false;
        good = confirm(rebuild, &revision, error) &&
               (catalog->calls->write_record(catalog, rebuild->record.index, &change, error) ||
                FAIL_IN(error, "cannot write the record in %s",
                        rebuild->runtime->settings->records_index));
    }
    buffer_free(&json);
    if (good)
        rebuild->owner = rebuild->runtime->process;
    return good;
}
