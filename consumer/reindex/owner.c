/* One process at a time may change a run. The lock keeps others from starting, but a process can
 * lose the lock unawares. So each writes its name into the record, and writes only while the record
 * still has that name. */
#include "common/json/write.h"
#include "reindex/steps.h"

/* Loads write their own part of the record meanwhile, once a second each. */
#define MAX_TRIES 100

bool owner_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                        struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const char *index = rebuild->runtime->index;
    struct text json;
    return (catalog->calls->read_record(catalog, index, &json, &rebuild->revision, error) &&
            record_read(json, arena, record, error)) ||
           FAIL_IN(error, "cannot read the record of %s in %s", index, catalog->records_index);
}

/* A wrong URL fails at once, but an engine that has answered is waited for. */
bool rebuild_read(struct rebuild *rebuild, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    if (!owner_fetch_record(rebuild, &runtime->arena, &rebuild->record, error))
        return false;
    rebuild->record.index = runtime->index;
    runtime->catalog.client->patience = runtime->settings->sink.timeout;
    return true;
}

bool owner_merge_member(struct runtime *runtime, const char *name, struct text value,
                        struct error *error)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '{');
    json_write_string_member(&json, "index", text_of(runtime->index));
    json_write_string_member(&json, name, value);
    buffer_append_byte(&json, '}');
    struct record_change change = {.json = buffer_text(&json), .merge = true};
    const bool good =
        runtime->catalog.calls->write_record(&runtime->catalog, runtime->index, &change, error);
    buffer_free(&json);
    return good;
}

/* The last owner may have died while its record was still waiting at the engine. */
static bool await_last_owner(struct catalog *catalog, struct error *error)
{
    return catalog->calls->await_records == NULL || catalog->calls->await_records(catalog, error) ||
           FAIL_IN(error, "cannot read the records in %s", catalog->records_index);
}

/* Without a lock the last owner may be alive, so it is deposed only by our first change. */
bool owner_take_over(struct rebuild *rebuild, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    if (rebuild->owner != NULL)
        return rebuild_read(rebuild, error);
    if (!lock_take(&rebuild->lock, error) || !await_last_owner(&runtime->catalog, error) ||
        !rebuild_read(rebuild, error))
        return false;
    const bool claims = runtime_has_broker(runtime) && run_state_is_open(rebuild->record.state);
    rebuild->owner = claims ? runtime->process : rebuild->record.owner;
    if (claims && !owner_merge_member(runtime, "owner", text_of(runtime->process), error))
        return FAIL_IN(error, "cannot write the record in %s", runtime->catalog.records_index);
    return !claims || rebuild_read(rebuild, error);
}

bool owner_is_named_in(const struct rebuild *rebuild, const struct record *stored,
                       struct error *error)
{
    return rebuild->owner == NULL || strcmp(stored->owner, rebuild->owner) == 0 ||
           strcmp(stored->owner, rebuild->runtime->process) == 0 ||
           FAIL(error, "another process has taken the rebuild of %s over", rebuild->runtime->index);
}

bool owner_is_named(struct rebuild *rebuild, struct error *error)
{
    struct arena arena = {0};
    struct record stored;
    assert(rebuild->owner != NULL);
    const bool good = owner_fetch_record(rebuild, &arena, &stored, error) &&
                      owner_is_named_in(rebuild, &stored, error);
    arena_free(&arena);
    return good;
}

/* The lock comes first: a process that had it in between has left its name in the record. */
bool owner_confirm(struct rebuild *rebuild, struct error *error)
{
    return lock_confirm(&rebuild->lock, error) && owner_is_named(rebuild, error);
}

bool owner_write_record(struct rebuild *rebuild, bool merge, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    struct buffer json = {0};
    rebuild->record.owner = rebuild->runtime->process;
    record_write(&rebuild->record, &json);
    struct record_change change = {
        .json = buffer_text(&json), .merge = merge, .over = &rebuild->revision, .outdated = true};
    bool good = false;
    for (int tries = 0; !good && change.outdated && tries < MAX_TRIES; tries++) {
        change.outdated = false;
        good = owner_confirm(rebuild, error) &&
               (catalog->calls->write_record(catalog, rebuild->runtime->index, &change, error) ||
                FAIL_IN(error, "cannot write the record in %s", catalog->records_index));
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
