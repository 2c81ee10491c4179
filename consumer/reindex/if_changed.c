/* `run --if-changed`: whether the live index is what its definition declares. */
#include "engine/differences.h"
#include "engine/sink.h"
#include "reindex/steps.h"

struct outcome {
    enum verdict_kind kind;
    struct error *error;
};

static void on_created(void *context, struct verdict verdict, bool is_alias)
{
    struct outcome *outcome = context;
    (void)is_alias;
    outcome->kind = verdict.kind;
    error_set(outcome->error, "%.*s", (int)verdict.error.size, verdict.error.data);
}

/* Creates the index as a consumer would, since one may be doing so at the same moment. */
static bool create_live(struct rebuild *rebuild, struct error *error)
{
    const struct rebuild_options *options = rebuild->options;
    struct outcome outcome = {.error = error};
    struct sink *sink = sink_create(rebuild->runtime->loop, NULL, &rebuild->runtime->settings->sink,
                                    &rebuild->runtime->log, error);
    if (sink == NULL)
        return false;
    sink_ensure_index(sink, &(struct index_job){.declaration = &options->declaration,
                                                .index = options->shared.index,
                                                .done = on_created,
                                                .context = &outcome});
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

bool if_changed_compare(struct rebuild *rebuild, bool *differs, struct error *error)
{
    const struct rebuild_options *options = rebuild->options;
    struct index_look live;
    struct text lines = TEXT("it does not exist");
    if ((is_own_source(rebuild) && !create_live(rebuild, error)) ||
        !runtime_look_at_index(rebuild->runtime, options->shared.index, &live, error) ||
        (live.exists &&
         !differences_find(&rebuild->runtime->catalog, &live, options->definition, &lines, error)))
        return false;
    *differs = lines.size > 0;
    if (!*differs)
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
