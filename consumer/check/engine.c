/* Whether the engine answers, has the pipelines, and takes writes on each index. */
#include "check/check.h"

struct visit {
    struct check *check;
    struct sync_client *client;
    struct buffer visited; /* A struct text for each index. */
};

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

static bool is_first_visit(struct visit *visit, struct text index)
{
    const struct text *visited = (const void *)visit->visited.data;
    for (size_t i = 0; i < visit->visited.size / sizeof(index); i++)
        if (text_equal(visited[i], index))
            return false;
    buffer_append_item(&visit->visited, &index, sizeof(index));
    return true;
}

/* A write through a missing pipeline waits until somebody makes that pipeline. */
static void check_pipeline(const struct visit *visit, const char *name, const char *whose)
{
    const struct engine *engine = visit->check->engine;
    if (engine->has_pipelines && text_of(name).size > 0 && !text_has(text_of(name), '{') &&
        engine->inspect->lacks_pipeline(visit->client, name))
        check_report(visit->check, FINDING_PROBLEM,
                     "the pipeline %s, of %s, does not exist; create it", name, whose);
}

/* `kind` is what the report calls the index. */
static void check_writing(const struct visit *visit, const char *kind, const char *index,
                          const struct index_facts *facts)
{
    struct error error;
    if (visit->check->engine->inspect->try_index(visit->client, index, &error))
        report_index(visit->check, index, facts);
    else
        check_report(visit->check, FINDING_PROBLEM, "%s %s takes no writes: %s", kind, index,
                     error.text);
}

static void check_index(struct visit *visit, const char *index)
{
    struct index_facts facts;
    if (!is_first_visit(visit, text_of(index)))
        return;
    visit->check->engine->inspect->describe_index(visit->client, index, &facts);
    if (!check_index_suits(visit->check, visit->client, index, &facts))
        facts.default_pipeline = NULL;
    check_declared(visit->check, visit->client, index);
    if (text_has(text_of(index), '*'))
        return;
    check_writing(visit, "index", index, &facts);
    check_pipeline(visit, facts.default_pipeline, index);
    check_pipeline(visit, facts.final_pipeline, index);
}

/* Every delete under version_field waits for a write to the tombstones. */
static void check_tombstones(struct visit *visit)
{
    const char *index = visit->check->settings->sink.tombstones;
    struct index_facts facts;
    if (!is_first_visit(visit, text_of(index)))
        return;
    visit->check->engine->inspect->describe_index(visit->client, index, &facts);
    check_writing(visit, "sink.tombstones", index, &facts);
}

static void check_queue(struct visit *visit, const struct queue_settings *queue)
{
    const struct strings *listed = &visit->check->settings->sink.indexes;
    struct target target;
    struct shape_settings shape;
    for (size_t at = 0; writes_next_target(queue, &at, &target);) {
        for (size_t i = 0; target.is_prefix && i < listed->count; i++)
            check_index(visit, listed->items[i]);
        if (!target.is_prefix)
            check_index(visit, target.name.data);
    }
    for (size_t at = 0; writes_next_shape(queue, &at, &shape);)
        if (!text_is_any_case(text_of(shape.op.text), "delete") &&
            !text_is_any_case(text_of(shape.op.text), "update"))
            check_pipeline(visit, shape.pipeline.text, queue->group);
    if (writes_have_version_field(queue))
        check_tombstones(visit);
}

static void check_indexes(struct check *check, struct sync_client *client)
{
    struct visit visit = {.check = check, .client = client};
    for (size_t i = 0; i < check->settings->queue_count; i++)
        if (!check_skips_queue(&check->settings->queues[i]))
            check_queue(&visit, &check->settings->queues[i]);
    buffer_free(&visit.visited);
}

static void report_aws(struct check *check, const struct sync_client *client)
{
    const char *source = client_aws_source(client->client),
               *role = check->settings->sink.aws.role_arn;
    if (source != NULL)
        check_report(check, FINDING_FINE, "AWS credentials from %s%s%s", source,
                     role != NULL ? ", as " : "", role != NULL ? role : "");
}

void check_engine(struct check *check)
{
    struct error error;
    const char *description;
    struct sync_client *client = sync_client_create(NULL, &check->settings->sink, &error);
    if (client != NULL && inspect_identify(client, &description, &error)) {
        report_aws(check, client);
        check_report(check, FINDING_FINE, "engine: %s", description);
        check_indexes(check, client);
    } else {
        check_report(check, FINDING_PROBLEM, "engine: %s", error.text);
    }
    sync_client_destroy(client);
}
