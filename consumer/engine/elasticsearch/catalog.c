/* Elasticsearch and OpenSearch: the name that people use is an alias, and a swap moves it. */
#include <inttypes.h>
#include <string.h>

#include "common/json/scan.h"
#include "common/json/write.h"
#include "engine/catalog.h"
#include "engine/elasticsearch/definition.h"

#define MISSING "index_not_found_exception"

#define RECORDS_DEFINITION                                                                         \
    "{\"settings\":{\"number_of_shards\":1,\"auto_expand_replicas\":\"0-1\"},"                     \
    "\"mappings\":{\"dynamic\":false}}"

static bool look(struct catalog *catalog, const char *name, struct index_look *found,
                 struct error *error)
{
    *found = (struct index_look){.name = name, .identity = "", .description = TEXT("")};
    if (!catalog_ask(catalog, "GET", catalog_path(catalog, "/", name, "?flat_settings=true"),
                     TEXT(""), error))
        return catalog_was_refused(catalog, MISSING);

    struct text key;
    const char *reply = arena_string(&catalog->arena, catalog->dialogue.reply.body);
    const size_t count = definition_unwrap(text_of(reply), &key, &found->description);
    const struct json_value settings = json_member(found->description, "settings");
    if (json_member(found->description, "data_stream").type != JSON_ABSENT)
        return FAIL(error, "%s is a data stream, which cannot be swapped", name);
    if (count != 1 || settings.type != JSON_OBJECT)
        return FAIL(error, "%s must stand for exactly one index", name);

    struct buffer scratch = {0};
    found->exists = true;
    found->identity = arena_string(&catalog->arena, json_unquote(key, &scratch));
    found->is_concrete = strcmp(found->identity, name) == 0;
    found->is_blocked = text_is(json_member(settings.raw, "index.blocks.write").raw, "\"true\"");
    buffer_free(&scratch);
    return true;
}

static bool count(struct catalog *catalog, const char *name, int64_t *number, struct error *error)
{
    if (!catalog_ask(catalog, "POST", catalog_path(catalog, "/", name, "/_refresh"), TEXT(""),
                     error) ||
        !catalog_ask(catalog, "GET", catalog_path(catalog, "/", name, "/_count"), TEXT(""), error))
        return false;
    return (text_is(json_member(catalog_member(catalog, "_shards").raw, "failed").raw, "0") &&
            text_to_integer(catalog_member(catalog, "count").raw, number)) ||
           FAIL(error, "cannot count all of %s: some of its shards failed", name);
}

static bool change_aliases(struct catalog *catalog, struct buffer *actions, struct error *error)
{
    const bool any = actions->data[actions->size - 1] != '[';
    buffer_append(actions, TEXT("]}"));
    if (any)
        dialogue_ask(&catalog->dialogue, "POST", "/_aliases", buffer_text(actions));
    buffer_free(actions);
    return !any || dialogue_succeeded(&catalog->dialogue, error) ||
           FAIL_IN(error, "POST /_aliases");
}

/* An index template may have given it some, through which searches would see it half built. */
static bool shed_aliases(struct catalog *catalog, const char *name, struct error *error)
{
    struct index_look made;
    struct buffer actions = {0};
    if (!look(catalog, name, &made, error))
        return false;
    buffer_append(&actions, TEXT("{\"actions\":["));
    definition_move_aliases(made.description, name, NULL, &actions);
    return change_aliases(catalog, &actions, error);
}

static bool put_index(struct catalog *catalog, const char *name, struct text body,
                      struct error *error)
{
    return catalog_ask(catalog, "PUT", catalog_path(catalog, "/", name, ""), body, error) ||
           catalog_was_refused(catalog, "resource_already_exists_exception");
}

static bool create(struct catalog *catalog, const char *name, const struct index_look *old,
                   struct text definition, struct error *error)
{
    struct buffer body = {0};
    const bool good = definition_write(definition, old->description, &body, error) &&
                      put_index(catalog, name, buffer_text(&body), error);
    buffer_free(&body);
    return good && shed_aliases(catalog, name, error);
}

static const char *retired_name(const struct index_look *old, const char *target)
{
    (void)target;
    return old->is_concrete ? "" : old->identity;
}

/* Every alias of the old index follows, since people may search through any of them. */
static bool swap(struct catalog *catalog, const struct index_look *old, const char *target,
                 struct error *error)
{
    struct buffer actions = {0};
    buffer_append(&actions, TEXT("{\"actions\":["));
    definition_move_aliases(old->description, old->is_concrete ? NULL : old->identity, target,
                            &actions);
    if (old->is_concrete || !old->exists) {
        json_write_separator(&actions);
        buffer_append(&actions, TEXT("{\"add\":{"));
        json_write_string_member(&actions, "index", text_of(target));
        json_write_string_member(&actions, "alias", text_of(old->name));
        buffer_append(&actions, TEXT("}}"));
    }
    if (old->is_concrete) {
        buffer_append(&actions, TEXT(",{\"remove_index\":{"));
        json_write_string_member(&actions, "index", text_of(old->name));
        buffer_append(&actions, TEXT("}}"));
    }
    return change_aliases(catalog, &actions, error);
}

static bool drop(struct catalog *catalog, const char *name, struct error *error)
{
    return catalog_ask(catalog, "DELETE", catalog_path(catalog, "/", name, ""), TEXT(""), error) ||
           catalog_was_refused(catalog, MISSING);
}

static const char *record_path(struct catalog *catalog, const char *verb, const char *id,
                               const char *query)
{
    struct buffer before = {0};
    buffer_append(&before,
                  text_of(catalog_path(catalog, "/", catalog->settings->records_index, verb)));
    const char *path = catalog_path(catalog, buffer_string(&before), id, query);
    buffer_free(&before);
    return path;
}

static bool read_record(struct catalog *catalog, const char *id, struct text *json,
                        struct record_revision *revision, struct error *error)
{
    *json = TEXT("");
    *revision = (struct record_revision){0};
    if (!catalog_ask(catalog, "GET", record_path(catalog, "/_doc/", id, ""), TEXT(""), error))
        return catalog_was_refused(catalog, MISSING) ||
               text_is(catalog_member(catalog, "found").raw, "false");
    *json = catalog_member(catalog, "_source").raw;
    revision->exists = true;
    text_to_integer(catalog_member(catalog, "_seq_no").raw, &revision->sequence);
    text_to_integer(catalog_member(catalog, "_primary_term").raw, &revision->term);
    return json->size > 0 ||
           FAIL(error, "%s does not keep _source", catalog->settings->records_index);
}

static void write_condition(const struct record_change *change, struct buffer *query)
{
    const struct record_revision *over = change->over;
    if (over != NULL && over->exists)
        buffer_format(query, "?if_seq_no=%" PRId64 "&if_primary_term=%" PRId64, over->sequence,
                      over->term);
    else
        buffer_append(query,
                      change->merge ? TEXT("?retry_on_conflict=100") : TEXT("?op_type=create"));
}

static bool write_record(struct catalog *catalog, const char *id, struct record_change *change,
                         struct error *error)
{
    const bool merge = change->merge;
    if (!merge &&
        !put_index(catalog, catalog->settings->records_index, TEXT(RECORDS_DEFINITION), error))
        return false;
    struct buffer query = {0}, update = {0};
    write_condition(change, &query);
    buffer_append_byte(&update, '{');
    json_write_raw_member(&update, "doc", change->json);
    buffer_append_byte(&update, '}');
    const bool good =
        catalog_ask(catalog, merge ? "POST" : "PUT",
                    record_path(catalog, merge ? "/_update/" : "/_doc/", id, buffer_string(&query)),
                    merge ? buffer_text(&update) : change->json, error);
    change->outdated = !good && catalog_was_refused(catalog, "version_conflict_engine_exception");
    buffer_free(&query);
    buffer_free(&update);
    return good;
}

const struct catalog_calls elasticsearch_catalog = {
    look, count, create, swap, retired_name, drop, read_record, write_record, &elasticsearch_tuning,
};
