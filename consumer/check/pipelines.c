/* Whether the ingest pipelines exist, and whether updates can pass them, which takes a lookup and a
 * second run. */
#include "check/check.h"

/* A write through a missing pipeline waits until somebody makes that pipeline. */
void check_pipeline(struct check *check, const char *name, const char *whose)
{
    const struct engine *engine = check->engine;
    if (engine->has_pipelines && engine_is_pipeline(engine, text_of(name)) &&
        !text_has(text_of(name), '{') &&
        engine->inspect->lacks_pipeline(check->catalog.client, name))
        check_report(check, FINDING_PROBLEM, "the pipeline %s, of %s, does not exist; create it",
                     name, whose);
}

void check_own_pipelines(struct check *check, const struct examined *subject)
{
    bool uses_default = false;
    for (const struct use *use = check->uses; use < check->uses + check->use_count; use++)
        uses_default |= use_may_reach(use, subject->index) &&
                        !template_is_set(use->shape.pipeline) &&
                        !writes_name(use->shape.op, "delete");
    if (uses_default)
        check_pipeline(check, subject->facts.default_pipeline, subject->shown);
    check_pipeline(check, subject->facts.final_pipeline, subject->shown);
}

static bool may_update(const struct use *use)
{
    return use_has_op(use, "update") || text_has(text_of(use->shape.op.text), '{') ||
           use->queue->mapping.format == FORMAT_BULK;
}

static void check_processors(struct check *check, const char *name, struct strings *seen)
{
    if (!engine_is_pipeline(check->engine, text_of(name)) || text_has(text_of(name), '{') ||
        strings_have(seen, text_of(name)))
        return;
    seen->items[seen->count++] = name;
    const char *processors = check->engine->inspect->list_unrepeatable(check->catalog.client, name);
    if (processors != NULL)
        check_report(check, FINDING_WARNING,
                     "the pipeline %s runs again after each update, but these processors cannot "
                     "run twice: %s; mend them, or give the updates pipeline = \"%s\"",
                     name, processors, check->engine->no_pipeline);
}

void check_piped_updates(struct check *check, const struct examined *subject)
{
    const struct index_facts *facts = &subject->facts;
    struct strings seen = {
        .items = (const char **)arena_alloc(&check->arena, check->use_count + 2, sizeof(char *))};
    bool may_read = false, reads = false;
    if (!check->engine->has_pipelines || facts->append_only)
        return;
    for (const struct use *use = check->uses; use < check->uses + check->use_count; use++) {
        const bool is_named = template_is_set(use->shape.pipeline);
        const char *first = is_named ? use->shape.pipeline.text : facts->default_pipeline;
        if (!use_may_reach(use, subject->index) || !may_update(use) ||
            !(engine_is_pipeline(check->engine, text_of(first)) ||
              (!is_named && engine_is_pipeline(check->engine, text_of(facts->final_pipeline)))))
            continue;
        check_processors(check, first, &seen);
        check_processors(check, facts->final_pipeline, &seen);
        may_read = true;
        reads |= use_has_op(use, "update");
    }
    if (may_read && !text_has(text_of(subject->index), '*') &&
        check->engine->inspect->forbids_index(check->catalog.client, subject->index))
        check_report(check, reads ? FINDING_PROBLEM : FINDING_WARNING,
                     "an update of %s passes an ingest pipeline, and so needs the read right on "
                     "it; grant that, or give the updates pipeline = \"%s\"",
                     subject->shown, check->engine->no_pipeline);
}
