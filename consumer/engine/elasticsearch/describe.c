/* What an index's name stands for: an index, an alias, a data stream, or something yet to be made.
 */
#include "engine/elasticsearch/definition.h"
#include "engine/elasticsearch/parts.h"

struct description {
    struct sync_client *client;
    const char *name;
    struct index_facts *facts;
    size_t indexes;
    bool has_write_index;
    struct text template; /* The one that would make it. */
    int64_t priority;
    bool matches; /* One of the patterns of the template being read. */
};

static struct text setting(const struct description *description, struct text index,
                           const char *name)
{
    return reply_member(json_member(index, "settings").raw, name, &description->client->arena);
}

static void read_pipelines(const struct description *description, struct text settings,
                           const char *prefix)
{
    static const char *const names[] = {"default_pipeline", "final_pipeline"};
    struct arena *arena = &description->client->arena;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct text pipeline =
            reply_member(settings, arena_format(arena, "%s%s", prefix, names[i]), arena);
        description->facts->pipelines[i] = pipeline.size > 0 ? pipeline.data : NULL;
    }
}

static void read_index(void *context, const struct json_step *path, size_t depth,
                       struct json_value index)
{
    struct description *description = context;
    struct index_facts *facts = description->facts;
    (void)path;
    if (depth != 1)
        return;
    const struct text mappings = json_member(index.raw, "mappings").raw;
    const struct text source = json_member(mappings, "_source").raw;
    bool others;
    description->indexes++;
    facts->append_only |= json_member(index.raw, "data_stream").type != JSON_ABSENT;
    facts->time_series |= text_is(setting(description, index.raw, "index.mode"), "time_series");
    facts->async_translog |=
        text_is_any_case(setting(description, index.raw, "index.translog.durability"), "async");
    facts->needs_routing |=
        text_is(json_member(json_member(mappings, "_routing").raw, "required").raw, "true");
    facts->gives_routing |=
        definition_alias_routing(index.raw, description->name, &others).type != JSON_ABSENT;
    facts->source_is_off |= text_is(json_member(source, "enabled").raw, "false");
    facts->source_is_partial |= json_member(source, "excludes").raw.size > strlen("[]") ||
                                json_member(source, "includes").raw.size > strlen("[]");
    const struct text alias =
        json_member(json_member(index.raw, "aliases").raw, description->name).raw;
    if (!description->has_write_index)
        read_pipelines(description, json_member(index.raw, "settings").raw, "index.");
    description->has_write_index |= text_is(json_member(alias, "is_write_index").raw, "true");
}

/* The shape is {"index_templates": [{"index_template": {"index_patterns": [...], ...}}, ...]}. */
static void read_template(void *context, const struct json_step *path, size_t depth,
                          struct json_value value)
{
    struct description *description = context;
    struct buffer scratch = {0};
    int64_t priority = 0;
    if (depth == 5 && json_says(path[3].key, TEXT("index_patterns")))
        description->matches |=
            text_matches(text_of(description->name), json_text(value, &scratch));
    buffer_free(&scratch);
    if (depth != 3 || !description->matches)
        return;
    description->matches = false;
    if (!text_to_integer(json_member(value.raw, "priority").raw, &priority))
        priority = 0;
    if (priority >= description->priority) {
        description->priority = priority;
        description->template = value.raw;
    }
}

/* The setting is true, false, or a list like "+a*,-b*", in which the first match decides. */
static bool allows_creating(struct text rules, const char *name)
{
    if (rules.size == 0 || text_is(rules, "true"))
        return true;
    while (rules.size > 0) {
        const struct text rule = text_trim(text_cut(&rules, ','));
        const bool forbids = text_starts_with(rule, "-");
        if (text_matches(text_of(name), text_after(rule, forbids || text_starts_with(rule, "+"))))
            return !forbids;
    }
    return false;
}

static struct text read_creation_rules(struct sync_client *client)
{
    static const char *const levels[] = {"transient", "persistent", "defaults"};
    const struct sync_reply reply = sync_client_send(
        client, "GET",
        "/_cluster/settings?include_defaults=true&filter_path=*.action.auto_create_index",
        TEXT(""));
    struct text rules = TEXT("");
    for (size_t i = 0; rules.size == 0 && i < COUNT_OF(levels); i++)
        rules = reply_member(json_member(json_member(reply.body, levels[i]).raw, "action").raw,
                             "auto_create_index", &client->arena);
    return rules;
}

/* Elasticsearch makes data streams whatever that setting says. */
static bool rules_cover_streams(struct sync_client *client)
{
    const struct text version =
        json_member(sync_client_send(client, "GET", "/", TEXT("")).body, "version").raw;
    return json_says(json_member(version, "distribution").raw, TEXT("opensearch"));
}

static void foresee(struct description *description)
{
    struct sync_client *client = description->client;
    const struct sync_reply reply = sync_client_send(client, "GET", "/_index_template", TEXT(""));
    if (!reply.ok ||
        !json_scan(reply.body, &(struct json_scan){read_template, description, .depth = 5}, NULL))
        return;
    const struct json_value allowed = json_member(description->template, "allow_auto_create");
    struct index_facts *facts = description->facts;
    facts->append_only = json_member(description->template, "data_stream").type == JSON_OBJECT;
    const struct text settings =
        json_member(json_member(description->template, "template").raw, "settings").raw;
    read_pipelines(description, json_member(settings, "index").raw, "");
    if (allowed.type == JSON_BOOLEAN)
        facts->cannot_be_created = text_is(allowed.raw, "false");
    else if (!facts->append_only || rules_cover_streams(client))
        facts->cannot_be_created = !allows_creating(read_creation_rules(client), description->name);
}

void elasticsearch_describe(struct sync_client *client, const char *index,
                            struct index_facts *facts)
{
    struct description description = {client, index, .facts = facts};
    const struct sync_reply reply = sync_client_send(
        client, "GET", sync_client_path(client, "/{}?flat_settings=true", index), TEXT(""));
    *facts = (struct index_facts){.exists = reply.http.status != 404};
    facts->is_hidden = facts->exists && !reply.ok;
    if (reply.ok)
        json_scan(reply.body, &(struct json_scan){read_index, &description, .depth = 1}, NULL);
    facts->spans_indexes = description.indexes > 1 && !facts->append_only;
    if (!facts->exists || (reply.ok && description.indexes == 0))
        foresee(&description);
}
