/* One process at a time may change a run. The lock keeps others from starting, but its holder can
 * lose it unawares. So each writes its name into the record, and writes only while that stands. */
#include <string.h>

#include "reindex/steps.h"

/* Loads write their own part of the record meanwhile, once a second each. */
#define MAX_TRIES 100

static bool claim(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->catalog;
    struct buffer json = {0};
    record_write_owner(&rebuild->record, rebuild->name, &json);
    const bool good =
        catalog->calls->write_record(catalog, rebuild->record.index,
                                     &(struct record_change){buffer_text(&json), .merge = true},
                                     error) ||
        FAIL_IN(error, "cannot write the record in %s", rebuild->settings->records_index);
    buffer_free(&json);
    return good && rebuild_read(rebuild, error);
}

/* Without a lock the last owner may be alive, so it is deposed only by our first change. */
bool owner_take_over(struct rebuild *rebuild, struct error *error)
{
    const bool locks = rebuild_has_broker(rebuild);
    if (rebuild->owner != NULL)
        return rebuild_read(rebuild, error);
    if ((locks && !lock_take(rebuild, error)) || !rebuild_read(rebuild, error))
        return false;
    const bool claims = locks && run_state_is_open(rebuild->record.state);
    rebuild->owner = claims ? rebuild->name : rebuild->record.owner;
    return !claims || claim(rebuild, error);
}

static bool check_owner(struct rebuild *rebuild, struct revision *revision, struct error *error)
{
    struct arena arena = {0};
    struct record stored;
    const bool good =
        rebuild_fetch_record(rebuild, &arena, &stored, revision, error) &&
        (strcmp(stored.owner, rebuild->owner) == 0 || strcmp(stored.owner, rebuild->name) == 0 ||
         FAIL(error, "another process has taken the rebuild of %s over", rebuild->options->index));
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
    return (!rebuild_has_broker(rebuild) || lock_confirm(rebuild, error)) &&
           check_owner(rebuild, revision, error);
}

bool owner_confirm(struct rebuild *rebuild, struct error *error)
{
    struct revision revision;
    return confirm(rebuild, &revision, error);
}

bool owner_write_record(struct rebuild *rebuild, bool merge, struct error *error)
{
    struct catalog *catalog = &rebuild->catalog;
    struct revision revision;
    struct buffer json = {0};
    rebuild->record.owner = rebuild->name;
    record_write(&rebuild->record, &json);
    struct record_change change = {buffer_text(&json), merge, &revision, .outdated = true};
    bool good = false;
    for (int tries = 0; !good && change.outdated && tries < MAX_TRIES; tries++) {
        change.outdated = false;
        good = confirm(rebuild, &revision, error) &&
               (catalog->calls->write_record(catalog, rebuild->record.index, &change, error) ||
                FAIL_IN(error, "cannot write the record in %s", rebuild->settings->records_index));
    }
    buffer_free(&json);
    if (good)
        rebuild->owner = rebuild->name;
    return good;
}
