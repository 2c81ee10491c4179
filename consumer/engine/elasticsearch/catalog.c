/* The name that people use is an alias, and a swap moves it. */
#include <inttypes.h>

#include "common/json/write.h"
#include "engine/elasticsearch/definition.h"
#include "engine/elasticsearch/parts.h"

#define RECORDS_SETTINGS "\"settings\":{\"number_of_shards\":1,\"auto_expand_replicas\":\"0-1\"}"
#define RECORDS_MAPPINGS "\"mappings\":{\"dynamic\":false}"

static bool look(struct catalog *catalog, const char *name, struct index_look *found,
                 struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct sync_reply reply =
        sync_client_get(client, sync_client_path(client, "/{}?flat_settings=true", name), error);
    *found = (struct index_look){.name = name, .identity = "", .description = TEXT("")};
    if (!reply.ok)
        return engine_error_is(&reply.failure, NO_SUCH_INDEX);

    struct text key;
    const size_t count = definition_unwrap(text_of(arena_string(&client->arena, reply.body)), &key,
                                           &found->description);
    const struct json_value settings = json_member(found->description, "settings");
    if (json_member(found->description, "data_stream").type != JSON_ABSENT)
        return FAIL(error, "%s is a data stream, which cannot be swapped", name);
    if (count != 1 || settings.type != JSON_OBJECT)
        return FAIL(error, "%s must stand for exactly one index", name);

    struct buffer scratch = {0};
    found->exists = true;
    found->identity = arena_string(&client->arena, json_unquote(key, &scratch));
    found->is_concrete = strcmp(found->identity, name) == 0;
    found->aliased = found->is_concrete ? NULL : found->identity;
    found->is_blocked = text_is(json_member(settings.raw, "index.blocks.write").raw, "\"true\"");
    const struct json_value routing =
        definition_alias_routing(found->description, name, &found->is_shared);
    found->routing = routing.type == JSON_STRING
                         ? arena_string(&client->arena, json_text(routing, &scratch))
                         : NULL;
    found->is_shared &= found->routing != NULL;
    buffer_free(&scratch);
    return true;
}

static bool refresh(struct catalog *catalog, const char *name, struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct sync_reply reply = sync_client_call(
        client, "POST", sync_client_path(client, "/{}/_refresh", name), TEXT(""), error);
    if (!reply.ok)
        return engine_error_is(&reply.failure, NO_SUCH_INDEX);
    return shards_succeeded(reply.body) || FAIL(error, "some of its shards failed");
}

static bool count(struct catalog *catalog, const char *name, int64_t *number, struct error *error)
{
    struct sync_client *client = catalog->client;
    struct sync_reply reply = sync_client_call(
        client, "POST", sync_client_path(client, "/{}/_refresh", name), TEXT(""), error);
    if (reply.ok)
        reply = sync_client_get(client, sync_client_path(client, "/{}/_count", name), error);
    return reply.ok && ((shards_succeeded(reply.body) &&
                         text_to_integer(json_member(reply.body, "count").raw, number)) ||
                        FAIL(error, "cannot count all of %s: some of its shards failed", name));
}

/* `actions` is an array that is begun. It is freed. */
static struct sync_reply change_aliases(struct catalog *catalog, struct buffer *actions,
                                        struct error *error)
{
    struct sync_reply reply = {.ok = true};
    const bool any = actions->data[actions->size - 1] != '[';
    buffer_append(actions, TEXT("]}"));
    if (any)
        reply = sync_client_try(catalog->client, "POST", "/_aliases", buffer_text(actions));
    buffer_free(actions);
    if (!sync_reply_check(&reply, error))
        error_prefix(error, "POST /_aliases");
    return reply;
}

/* An index template may have given it some, through which searches would see it half built. */
static bool remove_aliases(struct catalog *catalog, const char *name, struct error *error)
{
    struct index_look made;
    struct buffer actions = {0};
    if (!look(catalog, name, &made, error))
        return false;
    buffer_append(&actions, TEXT("{\"actions\":["));
    definition_move_aliases(made.description, name, NULL, false, &actions);
    return change_aliases(catalog, &actions, error).ok;
}

static struct sync_reply put_index(struct sync_client *client, const char *name, struct text body,
                                   struct error *error)
{
    struct sync_reply reply =
        sync_client_call(client, "PUT", sync_client_path(client, "/{}", name), body, error);
    reply.ok = sync_reply_is_ok_or(reply, "resource_already_exists_exception");
    return reply;
}

static bool create(struct catalog *catalog, const char *name, const struct index_look *old,
                   struct text definition, bool declared, struct error *error)
{
    struct buffer body = {0};
    if (declared)
        definition_write_declared(definition, &body);
    const bool good = (declared || definition_write(definition, old->description, &body, error)) &&
                      put_index(catalog->client, name, buffer_text(&body), error).ok;
    buffer_free(&body);
    return good && remove_aliases(catalog, name, error);
}

static const char *retired_name(struct catalog *catalog, const struct index_look *old,
                                const char *target)
{
    return old->is_concrete ? arena_format(&catalog->client->arena, "%s-before", target)
                            : old->identity;
}

/* Every alias of the old index follows, since people may search through any of them. */
static struct sync_reply move_aliases(struct catalog *catalog, const struct index_look *old,
                                      bool must_exist, const char *target, struct error *error)
{
    struct buffer actions = {0};
    buffer_append(&actions, TEXT("{\"actions\":["));
    definition_move_aliases(old->description, old->is_concrete ? NULL : old->identity, target,
                            must_exist, &actions);
    if (old->is_concrete || !old->exists) {
        json_write_separator(&actions);
        buffer_append(&actions, TEXT("{\"add\":{"));
        json_write_string_member(&actions, "index", text_of(target));
        json_write_string_member(&actions, "alias", text_of(old->name));
        if (!old->exists) /* So this fails if `run` has just made the index. */
            json_write_boolean_member(&actions, "is_write_index", true);
        buffer_append(&actions, TEXT("}}"));
    }
    if (old->is_concrete) {
        buffer_append(&actions, TEXT(",{\"remove_index\":{"));
        json_write_string_member(&actions, "index", text_of(old->name));
        buffer_append(&actions, TEXT("}}"));
    }
    return change_aliases(catalog, &actions, error);
}

/* OpenSearch before 2.12 does not know must_exist, and refuses the request unread. */
static enum change_result swap(struct catalog *catalog, const struct index_look *old,
                               const char *target, struct error *error)
{
    struct sync_reply reply = move_aliases(catalog, old, true, target, error);
    if (reply.failure.status == 400 && text_contains(reply.body, TEXT("[must_exist]")))
        reply = move_aliases(catalog, old, false, target, error);
    return reply.ok ? CHANGE_ACCEPTED : catalog_read_failure(&reply);
}

static bool drop(struct catalog *catalog, const char *name, struct error *error)
{
    struct sync_client *client = catalog->client;
    return sync_reply_is_ok_or(
        sync_client_call(client, "DELETE", sync_client_path(client, "/{}", name), TEXT(""), error),
        NO_SUCH_INDEX);
}

static bool read_record(struct catalog *catalog, const char *id, struct text *json,
                        struct revision *revision, struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct sync_reply reply = sync_client_get(
        client, sync_client_path(client, "/{}/_doc/{}", catalog->records_index, id), error);
    *json = TEXT("");
    *revision = (struct revision){.exists = reply.ok};
    if (!reply.ok)
        return engine_error_is(&reply.failure, NO_SUCH_INDEX) ||
               text_is(json_member(reply.body, "found").raw, "false");
    *json = json_member(reply.body, "_source").raw;
    text_to_integer(json_member(reply.body, "_seq_no").raw, &revision->sequence);
    text_to_integer(json_member(reply.body, "_primary_term").raw, &revision->term);
    return json->size > 0 || FAIL(error, "%s does not keep _source", catalog->records_index);
}

static void write_condition(const struct record_change *change, struct buffer *query)
{
    const struct revision *over = change->over;
    if (over != NULL && over->exists)
        buffer_format(query, "?if_seq_no=%" PRId64 "&if_primary_term=%" PRId64, over->sequence,
                      over->term);
    else
        buffer_append(query,
                      change->merge ? TEXT("?retry_on_conflict=100") : TEXT("?op_type=create"));
}

/* Hosted engines, and those balanced over zones, choose the shards and replicas themselves. */
static bool create_records(struct catalog *catalog, struct error *error)
{
    struct sync_client *client = catalog->client;
    const char *name = catalog->records_index;
    struct sync_reply reply =
        put_index(client, name, TEXT("{" RECORDS_SETTINGS "," RECORDS_MAPPINGS "}"), error);
    if (!reply.ok && reply.failure.status == 400)
        reply = put_index(client, name, TEXT("{" RECORDS_MAPPINGS "}"), error);
    return reply.ok;
}

static bool write_record(struct catalog *catalog, const char *id, struct record_change *change,
                         struct error *error)
{
    struct sync_client *client = catalog->client;
    const bool merge = change->merge;
    if (!merge && !create_records(catalog, error))
        return false;
    struct buffer path = {0}, update = {0};
    buffer_append(&path, text_of(sync_client_path(client, "/{}/{}/{}", catalog->records_index,
                                                  merge ? "_update" : "_doc", id)));
    write_condition(change, &path);
    buffer_append_byte(&update, '{');
    json_write_raw_member(&update, "doc", change->json);
    buffer_append_byte(&update, '}');
    const struct sync_reply reply =
        sync_client_call(client, merge ? "POST" : "PUT", buffer_string(&path),
                         merge ? buffer_text(&update) : change->json, error);
    change->outdated = engine_error_is(&reply.failure, "version_conflict_engine_exception");
    buffer_free(&path);
    buffer_free(&update);
    return reply.ok;
}

static enum change_result block(struct catalog *catalog, const char *name, bool blocked,
                                struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct sync_reply reply = sync_client_call(
        client, "PUT",
        sync_client_path(client, blocked ? "/{}/_block/write" : "/{}/_settings", name),
        blocked ? TEXT("") : TEXT("{\"index.blocks.write\":null}"), error);
    if (!sync_reply_is_ok_or(reply, blocked ? "" : NO_SUCH_INDEX))
        return catalog_read_failure(&reply);
    if (!blocked || text_is(json_member(reply.body, "acknowledged").raw, "true"))
        return CHANGE_ACCEPTED;
    error_set(error, "not every shard of %s took the write block", name);
    return CHANGE_UNKNOWN;
}

/* A clone takes over every setting but those of replicas, and so the block too. */
static enum change_result clone_index(struct catalog *catalog, const struct index_look *old,
                                      const char *name, struct error *error)
{
    static const char *const restated[] = {"index.number_of_replicas",
                                           "index.auto_expand_replicas"};
    struct sync_client *client = catalog->client;
    struct buffer body = {0};
    buffer_append(&body, TEXT("{\"settings\":{"));
    for (size_t i = 0; i < COUNT_OF(restated); i++) {
        const struct json_value value =
            json_member(json_member(old->description, "settings").raw, restated[i]);
        if (value.type != JSON_ABSENT)
            json_write_raw_member(&body, restated[i], value.raw);
    }
    buffer_append(&body, TEXT("}}"));
    const struct sync_reply reply =
        sync_client_try(client, "POST", sync_client_path(client, "/{}/_clone/{}", old->name, name),
                        buffer_text(&body));
    buffer_free(&body);
    if (!sync_reply_check(&reply, error))
        return catalog_read_failure(&reply);
    if (!text_is(json_member(reply.body, "shards_acknowledged").raw, "true")) {
        error_set(error, "its shards did not start in time");
        return CHANGE_REFUSED;
    }
    return old->is_blocked || block(catalog, name, false, error) == CHANGE_ACCEPTED
               ? CHANGE_ACCEPTED
               : CHANGE_UNKNOWN;
}

const struct catalog_calls elasticsearch_catalog = {
    look,        count,        create, swap,        retired_name,          drop,
    read_record, write_record, block,  clone_index, &elasticsearch_tuning, refresh,
};
