/* `begin`: the new index, and the copying of live changes. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/instant.h"
#include "common/base/random.h"
#include "reindex/steps.h"

static const char *make_id(struct rebuild *rebuild, int64_t now)
{
    uint64_t random = (uint64_t)now ^ ((uint64_t)getpid() << 40);
    struct buffer time = {0};
    instant_append_formatted(&time, (struct instant){now / SECOND, 0}, "%Y%m%d-%H%M%S");
    const char *id = arena_format(&rebuild->runtime->arena, "%s-%04" PRIx64, buffer_string(&time),
                                  random_below(&random, 0x10000));
    buffer_free(&time);
    return id;
}

/* Only the list of old indexes outlasts a run. */
static bool draft_record(struct rebuild *rebuild, struct error *error)
{
    struct record *record = &rebuild->record;
    const struct strings kept = record->kept;
    record_read(TEXT(""), &rebuild->runtime->arena, record, error);
    record->kept = kept;
    record->index = rebuild->runtime->index;
    record->began_at = clock_wall();
    record->id = make_id(rebuild, record->began_at);
    record->new_index = arena_format(&rebuild->runtime->arena, "%s-%s", record->index, record->id);
    return rebuild->runtime->engine->check_index(text_of(record->new_index), error);
}

static bool check_swap(struct rebuild *rebuild, const struct index_look *old, struct error *error)
{
    bool by_block;
    if (old->is_shared)
        return FAIL(error,
                    "%s shares the index %s with aliases that have other routings, and a swap "
                    "would leave their documents behind; give it an index of its own first",
                    old->name, old->identity);
    if (!swap_choose_hold(rebuild, &by_block, error))
        return false;
    if (checks_allow_replacing(rebuild, old, error))
        return true;
    if (!rebuild->record.whole)
        LOG(&rebuild->runtime->log, LOG_WARN, "'finish' will need --replace-index",
            FIELD_STRING("because", error->text));
    return !rebuild->record.whole;
}

static bool make_index(struct rebuild *rebuild, const struct index_look *old, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const struct tuning_calls *tuning = catalog->calls->tuning;
    bool async = rebuild->options->async_translog;
    struct record *record = &rebuild->record;
    const bool declared = rebuild->options->declaration.path != NULL;
    if (!catalog->calls->create(catalog, record->new_index, old, rebuild->options->definition,
                                declared, error))
        return FAIL_IN(error, "cannot create %s", record->new_index);
    if (declared && !declared_note(rebuild, error))
        return false;
    return tuning == NULL ||
           (tuning->tune(catalog, record->new_index, &async, &record->usual_settings, error) &&
            (!async || tuning->read_uptime(catalog, record->new_index, &record->uptime, error)));
}

/* An attempt that died may have tuned its index without recording how it was, so none is reused. */
static bool clear_attempt(struct rebuild *rebuild, struct error *error)
{
    return live_stop_copying(rebuild_live(rebuild), false, error) &&
           rebuild->runtime->catalog.calls->drop(&rebuild->runtime->catalog,
                                                 rebuild->record.new_index, error);
}

bool begin_run(struct rebuild *rebuild, bool whole, struct error *error)
{
    struct record *record = &rebuild->record;
    struct index_look old;
    if (run_state_is_open(record->state) && record->state != RUN_BEGINNING)
        return record_refuse(&rebuild->record, error);
    if ((record->state == RUN_BEGINNING && !clear_attempt(rebuild, error)) ||
        !draft_record(rebuild, error))
        return false;
    record->whole = whole;
    record->definition = record_digest(rebuild->options->definition, &rebuild->runtime->arena);
    if ((!rebuild->options->shared.no_live && !live_find(rebuild->runtime, &record->live, error)) ||
        !runtime_look_at_index(rebuild->runtime, record->index, &old, error) ||
        !check_swap(rebuild, &old, error))
        return false;
    return (rebuild_save(rebuild, RUN_BEGINNING, error) && make_index(rebuild, &old, error) &&
            live_copy(rebuild_live(rebuild), (struct pairs){0}, error) &&
            rebuild_save(rebuild, RUN_LOADING, error)) ||
           rebuild_fail(rebuild, error);
}

bool rebuild_begin(struct rebuild *rebuild, struct error *error)
{
    return owner_take_over(rebuild, error) && begin_run(rebuild, false, error);
}
