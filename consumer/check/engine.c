/* Whether the engine answers, has the pipelines, and has each index as declared and writable. */
#include "check/check.h"
#include "engine/differences.h"

static void report_index(struct check *check, const char *index, const struct index_facts *facts)
{
    const struct index_declaration *declaration =
        declarations_find(&check->settings->sink, text_of(index));
    if (!facts->exists && declaration != NULL)
        check_report(check, FINDING_FINE, "index %s does not exist yet; 'run' creates it from %s",
                     index, declaration->path);
    else if (facts->cannot_be_created)
        check_report(check, FINDING_PROBLEM,
                     "index %s does not exist, and the engine does not create it on a write; "
                     "create it, or allow it in action.auto_create_index",
                     index);
    else if (!facts->exists)
        check_report(check, FINDING_FINE,
                     "index %s does not exist yet; the engine creates it on the first write",
                     index);
    else if (facts->primary_key != NULL)
        check_report(check, FINDING_FINE, "index %s, with the primary key %s", index,
                     facts->primary_key);
    else
        check_report(check, FINDING_FINE, "index %s", index);
    if (facts->async_translog)
        check_report(check, FINDING_WARNING,
                     "index %s has an asynchronous translog, so a crash of the engine loses "
                     "acked writes; set index.translog.durability to request",
                     index);
}

/* False for an index that has been looked at before. */
static bool describe_once(struct check *check, const char *index, struct index_facts *facts)
{
    const char *const *visited = (const void *)check->visited.data;
    for (size_t i = 0; i < check->visited.size / sizeof(index); i++)
        if (strcmp(visited[i], index) == 0)
            return false;
    buffer_append_item(&check->visited, (const void *)&index, sizeof(index));
    check->engine->inspect->describe_index(check->client, index, facts);
    return true;
}

/* A write through a missing pipeline waits until somebody makes that pipeline. */
static void check_pipeline(struct check *check, const char *name, const char *whose)
{
    const struct engine *engine = check->engine;
    if (engine->has_pipelines && text_of(name).size > 0 && !text_has(text_of(name), '{') &&
        engine->inspect->lacks_pipeline(check->client, name))
        check_report(check, FINDING_PROBLEM, "the pipeline %s, of %s, does not exist; create it",
                     name, whose);
}

/* `kind` is what the report calls the index. */
static void check_writing(struct check *check, const char *kind, const char *index,
                          const struct index_facts *facts)
{
    struct error error;
    if (check->engine->inspect->try_index(check->client, index, &error))
        report_index(check, index, facts);
    else
        check_report(check, FINDING_PROBLEM, "%s %s takes no writes: %s", kind, index, error.text);
}

static void check_declared(struct check *check, const char *index,
                           const struct index_declaration *declaration)
{
    struct catalog catalog = {.calls = check->engine->catalog,
                              .client = check->client,
                              .records_index = check->settings->records_index,
                              .log = &check->settings->log};
    struct index_look live;
    struct text lines = TEXT("");
    struct error error;
    if (!catalog.calls->look(&catalog, index, &live, &error) ||
        (live.exists &&
         !differences_find(&catalog, &live, declaration->definition, &lines, &error)))
        check_report(check, FINDING_WARNING, "index %s cannot be compared with %s: %s", index,
                     declaration->path, error.text);
    else if (live.exists && lines.size == 0)
        check_report(check, FINDING_FINE, "index %s matches %s", index, declaration->path);
    for (struct text rest = lines; rest.size > 0;) {
        const struct text line = text_cut(&rest, '\n');
        check_report(check, FINDING_WARNING, "index %s differs from %s: %.*s", index,
                     declaration->path, (int)line.size, line.data);
    }
    if (lines.size > 0)
        check_report(check, FINDING_WARNING,
                     "index %s stays as it is until it is rebuilt, as by 'bulkhop reindex run "
                     "--if-changed --from index:%s'",
                     index, index);
}

static void check_index(struct check *check, const char *index)
{
    const struct index_declaration *declaration =
        declarations_find(&check->settings->sink, text_of(index));
    const bool is_pattern = text_has(text_of(index), '*');
    struct index_facts facts;
    if (!describe_once(check, index, &facts))
        return;
    if (!check_index_suits(check, index, &facts))
        facts.default_pipeline = NULL;
    if (declaration != NULL && is_pattern)
        check_report(check, FINDING_FINE,
                     "each new index in %s is created from %s; to compare one, give --index", index,
                     declaration->path);
    else if (declaration != NULL)
        check_declared(check, index, declaration);
    if (is_pattern)
        return;
    check_writing(check, "index", index, &facts);
    check_pipeline(check, facts.default_pipeline, index);
    check_pipeline(check, facts.final_pipeline, index);
}

static void check_queue(struct check *check, const struct queue_settings *queue)
{
    const struct strings *listed = &check->settings->sink.indexes;
    const char *tombstones = check->settings->sink.tombstones;
    struct index_facts facts;
    struct target target;
    struct shape_settings shape;
    for (size_t at = 0; writes_next_target(queue, &at, &target);) {
        for (size_t i = 0; target.is_prefix && i < listed->count; i++)
            check_index(check, listed->items[i]);
        if (!target.is_prefix)
            check_index(check, target.name.data);
    }
    for (size_t at = 0; writes_next_shape(queue, &at, &shape);)
        if (!text_is_any_case(text_of(shape.op.text), "delete") &&
            !text_is_any_case(text_of(shape.op.text), "update"))
            check_pipeline(check, shape.pipeline.text, queue->group);
    /* Every delete under version_field waits for a write to the tombstones. */
    if (writes_have_version_field(queue) && describe_once(check, tombstones, &facts))
        check_writing(check, "sink.tombstones", tombstones, &facts);
}

static void check_answering_engine(struct check *check, const char *description)
{
    const struct settings *settings = check->settings;
    const char *source = client_aws_source(check->client->client),
               *role = settings->sink.aws.role_arn;
    if (source != NULL)
        check_report(check, FINDING_FINE, "AWS credentials from %s%s%s", source,
                     role != NULL ? ", as " : "", role != NULL ? role : "");
    check_report(check, FINDING_FINE, "engine: %s", description);
    for (size_t i = 0; i < settings->queue_count; i++)
        if (!check_skips_queue(&settings->queues[i]))
            check_queue(check, &settings->queues[i]);
}

void check_engine(struct check *check)
{
    struct error error;
    const char *description;
    check->client = sync_client_create(NULL, &check->settings->sink, &error);
    if (check->client != NULL && inspect_identify(check->client, &description, &error))
        check_answering_engine(check, description);
    else
        check_report(check, FINDING_PROBLEM, "engine: %s", error.text);
    buffer_free(&check->visited);
    sync_client_destroy(check->client);
}
