/* The steps up to the end of the load: --if-changed, the new index, and the copying of changes. */
#include <inttypes.h>
#include <unistd.h>

#include "common/base/instant.h"
#include "common/base/random.h"
#include "common/os/loop.h"
#include "engine/differences.h"
#include "engine/sink.h"
#include "reindex/steps.h"
#include "reindex/totals.h"

struct ending {
    enum verdict_kind kind;
    struct error *error;
};

static void on_created(void *context, struct verdict verdict, struct index_sight sight)
{
    struct ending *outcome = context;
    (void)sight;
    outcome->kind = verdict.kind;
    error_set(outcome->error, "%.*s", (int)verdict.error.size, verdict.error.data);
}

/* Creates the index as a consumer would, since one may be doing so at the same moment. */
static bool create_live(struct runtime *runtime, const struct index_declaration *declaration,
                        struct error *error)
{
    struct ending outcome = {.error = error};
    const struct index_job job = {.declaration = declaration,
                                  .index = runtime->index,
                                  .done = on_created,
                                  .context = &outcome};
    struct sink *sink =
        sink_create(runtime->loop, NULL, &runtime->settings->sink, &runtime->log, error);
    if (sink == NULL)
        return false;
    sink_ensure_index(sink, &job);
    while (outcome.kind == VERDICT_UNSET && runtime_turn(runtime, SECOND, error))
        continue;
    sink_destroy(sink);
    return outcome.kind == VERDICT_STORED;
}

/* Logs where the live index differs from its definition. An index that is missing, and is its own
 * source, is created first. */
static bool compare(struct runtime *runtime, const struct rebuild_options *options, bool *differs,
                    struct error *error)
{
    struct index_look live;
    struct text lines = TEXT("it does not exist");
    if ((source_is_own_index(runtime, &options->shared.source) &&
         !create_live(runtime, &options->declaration, error)) ||
        !runtime_look_at_index(runtime, runtime->index, &live, error) ||
        (live.exists &&
         !differences_find(&runtime->catalog, &live, options->definition, &lines, error)))
        return false;
    *differs = lines.size > 0;
    if (!*differs)
        LOG(&runtime->log, LOG_INFO, "the index matches its definition; nothing to rebuild",
            FIELD_STRING("definition", options->declaration.path));
    while (lines.size > 0) {
        const struct text line = text_cut(&lines, '\n');
        LOG(&runtime->log, LOG_INFO, "the index differs from its definition",
            FIELD_TEXT("difference", line));
    }
    return true;
}

static const char *make_id(int64_t now, struct arena *arena)
{
    uint64_t random = (uint64_t)now ^ ((uint64_t)getpid() << 40);
    struct buffer id = {0};
    instant_append_formatted(&id, (struct instant){.seconds = now / SECOND}, "%Y%m%d-%H%M%S");
    buffer_format(&id, "-%04" PRIx64, random_below(&random, 0x10000));
    return arena_take(arena, &id);
}

/* What would stop the swap is found now, before the work of a load. */
static bool foresee_swap(struct rebuild *rebuild, const struct index_look *live,
                         struct error *error)
{
    if (live->is_shared)
        return FAIL(error,
                    "%s shares the index %s with aliases that have other routings, and a swap "
                    "would leave their documents behind; give it an index of its own first",
                    live->name, live->identity);
    if (!swap_take_step(rebuild, STEP_CHOOSE_HOLD, error))
        return false;
    if (course_allows_replacing(rebuild->options, live, error))
        return true;
    if (!rebuild->record.whole)
        LOG(&rebuild->runtime->log, LOG_WARN, "'finish' will need --replace-index",
            FIELD_STRING("because", error->text));
    return !rebuild->record.whole;
}

static bool draft(struct rebuild *rebuild, struct error *error)
{
    struct runtime *runtime = rebuild->runtime;
    struct record *record = &rebuild->record;
    struct index_look *live = &rebuild->course.seen.live;
    const int64_t now = clock_wall();
    record_start_run(record, make_id(now, &runtime->arena), now, &runtime->arena);
    record->watched = true;
    record->whole = rebuild->course.goal == GOAL_RUN;
    record->definition = record_digest(rebuild->options->definition, &runtime->arena);
    return runtime->engine->check_index(text_of(record->new_index), error) &&
           runtime_look_at_names(runtime, live, error) &&
           (rebuild->options->shared.no_live || live_find(runtime, &record->live, error)) &&
           foresee_swap(rebuild, live, error);
}

/* What a declared index was made from is noted before the tuning changes its settings. */
static bool create_index(struct rebuild *rebuild, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const struct tuning_calls *tuning = catalog->calls->tuning;
    const struct text definition = rebuild->options->definition;
    const bool declared = rebuild->options->declaration.path != NULL;
    bool async = rebuild->options->async_translog;
    struct record *record = &rebuild->record;
    struct index_look made;
    if (!catalog->calls->create(catalog, record->new_index, &rebuild->course.seen.live, definition,
                                declared, error))
        return FAIL_IN(error, "cannot create %s", record->new_index);
    if (!runtime_look_at_index(rebuild->runtime, record->new_index, &made, error) ||
        (declared && !differences_note(catalog, &made, definition, &record->declared, error)))
        return false;
    record->new_birth = made.birth;
    return tuning == NULL ||
           (tuning->tune(catalog, record->new_index, &async, &record->usual_settings, error) &&
            (!async || tuning->read_uptime(catalog, record->new_index, &record->uptime, error)));
}

/* An old file is refused, but a queue's messages may be those of a load that was cut short. */
static bool warn_of_age(struct runtime *runtime, const struct source_options *options,
                        struct error *error)
{
    bool old = false;
    if (!options->no_live && options->as_of == 0 && options->source.kind == FROM_QUEUE &&
        !source_is_old(runtime, &options->source, &old, error))
        return false;
    if (old)
        LOG(&runtime->log, LOG_WARN,
            "the source is older than this rebuild, so the changes in between will be missing; "
            "give --as-of, or republish in a COMMAND",
            FIELD_STRING("source", options->source.written));
    return true;
}

/* With no broker there is no lock, but a load that is alive keeps recording its progress. A busy
 * engine may be slow to store that, so it gets as long as any late write. */
static bool check_abandoned(struct rebuild *rebuild, struct error *error)
{
    const struct load_record *load = totals_loads(&rebuild->record).unfinished;
    if (runtime_has_broker(rebuild->runtime) || load == NULL || rebuild->record.error[0] != '\0')
        return true;
    const int64_t patience = 3 * REPORT_INTERVAL + rebuild->runtime->settings->sink.grace;
    for (int64_t waited = 0; waited < patience; waited += REPORT_INTERVAL) {
        loop_pause(rebuild->runtime->loop, REPORT_INTERVAL);
        if (!rebuild_read(rebuild, error))
            return false;
        const struct load_record *later = totals_loads(&rebuild->record).unfinished;
        if (later == NULL || later->updated_at != load->updated_at)
            return FAIL(error, "another process is already rebuilding %s; let it end, or stop it",
                        rebuild->record.index);
    }
    return true;
}

bool begin_take_step(struct rebuild *rebuild, enum step step, struct error *error)
{
    switch (step) {
    case STEP_COMPARE:
        return compare(rebuild->runtime, rebuild->options, &rebuild->course.seen.differs, error);
    case STEP_CHECK_SOURCE:
        return load_check_source(rebuild, error);
    case STEP_DRAFT:
        return draft(rebuild, error);
    case STEP_CREATE_INDEX:
        return create_index(rebuild, error);
    case STEP_COPY_CHANGES:
        return live_copy(rebuild_live(rebuild), (struct pairs){0}, error);
    case STEP_WARN_OF_AGE:
        return warn_of_age(rebuild->runtime, &rebuild->options->shared, error);
    case STEP_ANNOUNCE_RESUMING:
        LOG(&rebuild->runtime->log, LOG_INFO, "resuming", FIELD_STRING("run", rebuild->record.id),
            FIELD_STRING("state", run_state_name(rebuild->record.state)));
        return true;
    case STEP_CHECK_ABANDONED:
        return check_abandoned(rebuild, error);
    default:
        assert(step == STEP_LOAD);
        return rebuild_load(rebuild, error);
    }
}
