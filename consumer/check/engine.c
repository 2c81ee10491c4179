/* Whether the engine answers, has the pipelines, and has each index as declared and writable. */
#include "check/check.h"

static void add_once(struct strings *names, const char *name)
{
    if (!strings_have(names, text_of(name)))
        names->items[names->count++] = name;
}

/* The indexes and patterns that the queues name, or let their messages choose. */
static struct strings list_indexes(struct check *check)
{
    const struct strings *listed = &check->settings->sink.indexes;
    struct strings names = {.items = (const char **)arena_alloc(
                                &check->arena, check->use_count + listed->count, sizeof(char *))};
    bool messages_choose = false;
    for (const struct use *use = check->uses; use < check->uses + check->use_count; use++) {
        messages_choose |= use->target.is_prefix;
        if (!use->target.is_prefix)
            add_once(&names, use->shape.index.text);
    }
    for (size_t i = 0; messages_choose && i < listed->count; i++)
        add_once(&names, listed->items[i]);
    return names;
}

static struct examined describe(struct check *check, const char *index)
{
    struct examined subject = {.index = index, .shown = index};
    check->engine->inspect->describe_index(check->catalog.client, index, &subject.facts);
    return subject;
}

/* As written in the settings; or NULL. */
static const char *find_definition(const struct check *check, const char *index)
{
    for (const struct use *use = check->uses; use < check->uses + check->use_count; use++)
        if (use_may_reach(use, index) && template_is_set(use->shape.definition))
            return use->shape.definition.text;
    return NULL;
}

/* `kind` is what the report calls the index. `definition` is optional. */
static void check_writing(struct check *check, const char *kind, const struct examined *subject,
                          const char *definition)
{
    const struct index_facts *facts = &subject->facts;
    const char *index = subject->index;
    struct error error;
    if (!check->engine->inspect->try_index(check->catalog.client, index, &error))
        check_report(check, FINDING_PROBLEM, "%s %s takes no writes: %s", kind, index, error.text);
    else if (facts->exists)
        check_report(check, FINDING_FINE, "index %s%s%s", index,
                     facts->primary_key != NULL ? ", with the primary key " : "",
                     text_of(facts->primary_key).data);
    else if (definition != NULL)
        check_report(check, FINDING_FINE, "index %s does not exist yet; 'run' creates it from %s",
                     index, definition);
    else if (!facts->cannot_be_created)
        check_report(check, FINDING_FINE,
                     "index %s does not exist yet; the engine creates it on the first write",
                     index);
    if (facts->cannot_be_created && definition == NULL)
        check_report(check, FINDING_PROBLEM,
                     "index %s does not exist, and the engine does not create it on a write; "
                     "create it, or allow it in action.auto_create_index",
                     index);
    check_own_pipelines(check, subject);
}

static void check_index(struct check *check, const char *index)
{
    const struct index_declaration *declaration =
        declarations_find(&check->settings->sink, text_of(index));
    const bool is_pattern = text_has(text_of(index), '*');
    struct examined subject = describe(check, index);
    subject.awaits_definition =
        declaration != NULL && (is_pattern || !check_matches(check, index, declaration));
    check_suits(check, &subject);
    if (declaration != NULL && declaration->is_fixed)
        check_definition(check, declaration, &subject);
    if (!is_pattern)
        check_writing(check, "index", &subject, declaration != NULL ? declaration->path : NULL);
    else if (declaration != NULL)
        check_report(check, FINDING_FINE,
                     "each new index in %s is created from %s; to compare one, give --index", index,
                     declaration->path);
}

static void check_indexes(struct check *check)
{
    const struct index_declarations *declared = &check->settings->sink.declared;
    const struct strings indexes = list_indexes(check);
    for (size_t i = 0; i < indexes.count; i++)
        check_index(check, indexes.items[i]);
    for (size_t i = 0; i < declared->count; i++)
        if (declared->items[i].path != NULL && !declared->items[i].is_fixed)
            check_definition(check, &declared->items[i], NULL);
}

/* Only the versions that the engine keeps can do without them. */
static void check_tombstones(struct check *check, bool has_version_field)
{
    const char *index = check->settings->sink.tombstones;
    const struct examined tombstones = describe(check, index);
    if (!has_version_field &&
        (tombstones.facts.cannot_be_created ||
         check->engine->inspect->forbids_index(check->catalog.client, index))) {
        check_report(check, FINDING_WARNING,
                     "sink.tombstones %s cannot be kept, so " DELETES_ARE_FORGOTTEN
                     "; grant read, write, "
                     "create_index and maintenance on it%s",
                     index, tombstones.facts.cannot_be_created ? ", and create it" : "");
        return;
    }
    check_writing(check, "sink.tombstones", &tombstones, NULL);
    check_translog(check, &tombstones);
}

/* What writes need besides their index. */
static void check_needs(struct check *check)
{
    bool by_field = false, by_engine = false;
    for (const struct use *use = check->uses; use < check->uses + check->use_count; use++) {
        by_field |= template_is_set(use->shape.version_field);
        by_engine |= use_versioning(use, check->engine) == VERSIONED_BY_ENGINE;
        if (!writes_only_deletes(&use->shape))
            check_pipeline(check, use->shape.pipeline.text, use->queue->group);
    }
    if ((by_field || by_engine) && check->settings->sink.tombstones != NULL)
        check_tombstones(check, by_field);
}

static void use_client(struct check *check, struct sync_client *client)
{
    check->catalog = (struct catalog){.calls = check->engine->catalog,
                                      .client = client,
                                      .records_index = check->settings->records_index,
                                      .log = &check->settings->log};
}

void check_writes(struct check *check, struct sync_client *client)
{
    const struct strings indexes = list_indexes(check);
    use_client(check, client);
    for (size_t i = 0; i < indexes.count; i++) {
        if (text_has(text_of(indexes.items[i]), '*'))
            continue;
        const struct examined subject = describe(check, indexes.items[i]);
        check_writing(check, "index", &subject, find_definition(check, subject.index));
    }
    check_needs(check);
}

static void check_answering_engine(struct check *check, const char *description)
{
    const struct settings *settings = check->settings;
    const char *source = client_aws_source(check->catalog.client->client),
               *role = settings->sink.aws.role_arn;
    if (source != NULL)
        check_report(check, FINDING_FINE, "AWS credentials from %s%s%s", source,
                     role != NULL ? ", as " : "", role != NULL ? role : "");
    check_report(check, FINDING_FINE, "engine: %s", description);
    check->catalog.client->task_patience = settings->sink.timeout;
    check_indexes(check);
    check_needs(check);
    check_journal(check);
}

bool check_engine(struct check *check)
{
    struct error error;
    const char *description;
    struct sync_client *client = sync_client_create(NULL, &check->settings->sink, &error);
    use_client(check, client);
    const bool answers = client != NULL && inspect_identify(client, &description, &error);
    if (answers)
        check_answering_engine(check, description);
    else
        check_report(check, FINDING_PROBLEM, "engine: %s", error.text);
    sync_client_destroy(client);
    return answers;
}
