#include "reindex/steps.h"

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
        LOG(&rebuild->runtime->log, LOG_INFO, "rebuild", FIELD_STRING("run", record->id),
            FIELD_STRING("state", run_state_name(state)));
    return true;
}

bool rebuild_fail(struct rebuild *rebuild, const struct error *error)
{
    struct error ignored;
    rebuild->record.error = arena_string(&rebuild->runtime->arena, text_of(error->text));
    sync_client_set_patience(rebuild->runtime->catalog.client, 0);
    if (run_state_is_open(rebuild->record.state))
        owner_write_record(rebuild, true, &ignored);
    return false;
}
