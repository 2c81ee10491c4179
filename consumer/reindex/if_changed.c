/* Whether the live index is what its definition declares. */
#include "engine/declared.h"
#include "engine/differences.h"
#include "reindex/steps.h"

bool declared_note(struct rebuild *rebuild, struct error *error)
{
    struct record *record = &rebuild->record;
    struct index_look made;
    return runtime_look_at_index(rebuild->runtime, record->new_index, &made, error) &&
           differences_note(&rebuild->runtime->catalog, &made, rebuild->options->definition,
                            &record->declared, error);
}

struct outcome {
    enum verdict_kind kind;
    struct error *error;
};

static void on_created(void *context, const struct creation *creation, struct verdict verdict)
{
    struct outcome *outcome = context;
    (void)creation;
    outcome->kind = verdict.kind;
    error_set(outcome->error, "%.*s", (int)verdict.error.size, verdict.error.data);
}

/* The way `run` does, which may be at it too. */
static bool create_live(struct rebuild *rebuild, struct error *error)
{
    const struct rebuild_options *options = rebuild->options;
    struct outcome outcome = {.error = error};
    struct sink *sink = sink_create(rebuild->runtime->loop, NULL, &rebuild->runtime->settings->sink,
                                    &rebuild->runtime->log, error);
    if (sink == NULL)
        return false;
    creation_start((struct creation){
        .sink = sink, &options->declaration, options->shared.index, on_created, &outcome});
    while (outcome.kind == VERDICT_UNSET && runtime_turn(rebuild->runtime, SECOND, error))
        continue;
    sink_destroy(sink);
    return outcome.kind == VERDICT_STORED;
}

static bool is_own_source(const struct rebuild *rebuild)
{
    const struct source_spec *source = &rebuild->options->shared.source;
    return source->kind == FROM_INDEX && source->sink == &rebuild->runtime->settings->sink &&
           strcmp(source->name, rebuild->runtime->index) == 0;
}

bool declared_is_changed(struct rebuild *rebuild, bool *changed, struct error *error)
{
    const struct rebuild_options *options = rebuild->options;
    struct index_look live;
    struct text lines = TEXT("it does not exist");
    if ((is_own_source(rebuild) && !create_live(rebuild, error)) ||
        !runtime_look_at_index(rebuild->runtime, options->shared.index, &live, error) ||
        (live.exists &&
         !differences_find(&rebuild->runtime->catalog, &live, options->definition, &lines, error)))
        return false;
    *changed = lines.size > 0;
    if (!*changed)
        LOG(&rebuild->runtime->log, LOG_INFO,
            "the index matches its definition; nothing to rebuild",
            FIELD_STRING("definition", options->declaration.path));
    while (lines.size > 0) {
        const struct text line = text_cut(&lines, '\n');
        LOG(&rebuild->runtime->log, LOG_INFO, "the index differs from its definition",
            FIELD_TEXT("difference", line));
    }
    return true;
}
