/* Whether a write to a name passes an ingest pipeline, and whether that pipeline can run twice. */
#include "engine/elasticsearch/parts.h"

#define DEEPEST 8 /* Of pipelines that call pipelines. */
/* Each changes its field in place, unless it has a target_field. */
#define IN_PLACE "split join json gsub urldecode html_strip bytes"

static bool has_pipeline(struct text index, struct arena *arena)
{
    static const char *const paths[] = {"settings/index/default_pipeline",
                                        "settings/index/final_pipeline"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const struct text name = member_text(index, paths[i], arena);
        if (name.size > 0 && !text_is(name, "_none"))
            return true;
    }
    return false;
}

/* The shape is {"INDEX": {"aliases": {"ALIAS": {"is_write_index": true}}}}. */
static void on_aliases(struct call *call, const struct engine_reply *reply)
{
    struct index_sight sight = {0};
    MEMBERS_EACH (index, reply->arena, reply->body) {
        const struct text alias = definition_find_alias(index->value.raw, call->creation.index);
        if (!member_is_true(alias, "is_write_index"))
            continue;
        sight.write_index = index->decoded.data;
        sight.routing = member_text(alias, "index_routing", reply->arena).data;
        sight.has_pipeline =
            has_pipeline(json_find_member(text_of(call->state), index->decoded).raw, reply->arena);
    }
    call_end_look(call, reply, sight);
}

/* The shape is {"INDEX": {"settings": {"index": {"default_pipeline": "..."}}}}, for each index of
 * the name. A data stream takes no update, whatever pipelines it has. */
static void on_settings(struct call *call, const struct engine_reply *reply)
{
    const struct member *index = members_list(reply->arena, reply->ok ? reply->body : TEXT(""));
    struct index_sight sight = {.was_missing = engine_error_is(&reply->failure, NO_SUCH_INDEX)};
    const bool is_stream = index->name != NULL && is_backing_index(index->decoded) &&
                           !text_is(index->decoded, call->creation.index);
    if (!is_stream && members_count(index) > 1) {
        call->state = arena_string(&call->arena, reply->body);
        call_send(call, request_make("GET", "/{}/_alias", call->creation.index), on_aliases);
        return;
    }
    sight.has_pipeline = !is_stream && has_pipeline(index->value.raw, reply->arena);
    call_end_look(call, reply, sight);
}

/* An index that has none of the settings would be left out, so the uuid is asked for too. */
void pipelines_look(struct call *call)
{
    call_send(call,
              request_make("GET",
                           "/{}/_settings/index.uuid,index.default_pipeline,index.final_pipeline",
                           call->creation.index),
              on_settings);
}

static bool is_false(struct text options, const char *name)
{
    return text_is(json_member(options, name).raw, "false");
}

/* Over its own output, it fails, changes more, or leaves a stale value. A condition may see to
 * that, and so is trusted. */
static bool cannot_run_twice(struct text type, struct text options)
{
    const struct json_value target = json_member(options, "target_field");
    if (json_member(options, "if").type != JSON_ABSENT)
        return false;
    if (text_is_among(type, IN_PLACE))
        return !member_is_true(options, "add_to_root") &&
               (target.type == JSON_ABSENT ||
                text_equal(target.raw, json_member(options, "field").raw));
    if (text_is(type, "append"))
        return !is_false(options, "allow_duplicates");
    if (text_is(type, "set"))
        return is_false(options, "override");
    if (text_is(type, "remove"))
        return !member_is_true(options, "ignore_missing") &&
               !member_is_true(options, "ignore_failure") &&
               json_member(options, "field").type != JSON_ABSENT;
    if (text_is(type, "rename") && !member_is_true(options, "ignore_missing"))
        return true;
    if (text_is_among(type, "rename copy"))
        return !member_is_true(options, "override") && !member_is_true(options, "override_target");
    return text_is(type, "kv");
}

static void add_pipeline(struct sync_client *client, const char *name, int depth,
                         struct buffer *found);

// NOLINTBEGIN(misc-no-recursion): bounded by DEEPEST.
static void add_processor(struct sync_client *client, struct text processor, int depth,
                          struct buffer *found)
{
    struct arena *arena = &client->arena;
    const struct member *type = members_list(arena, processor);
    const struct text options = type->value.raw, field = member_text(options, "field", arena);
    if (type->name == NULL || depth == DEEPEST)
        return;
    if (text_is(type->decoded, "foreach"))
        add_processor(client, json_member(options, "processor").raw, depth + 1, found);
    else if (text_is(type->decoded, "pipeline"))
        add_pipeline(client, member_text(options, "name", arena).data, depth + 1, found);
    else if (cannot_run_twice(type->decoded, options))
        buffer_format(found, "%s%s%s%.*s", found->size > 0 ? ", " : "", type->name,
                      field.size > 0 ? " of " : "", TEXT_ARGS(field));
}

/* The shape is {"NAME": {"processors": [{"split": {"field": "tags"}}]}}. */
static void add_pipeline(struct sync_client *client, const char *name, int depth,
                         struct buffer *found)
{
    const struct engine_reply reply =
        sync_client_send(client, request_make("GET", "/_ingest/pipeline/{}", name));
    const struct text processors = text_of(arena_string(
        &client->arena, json_member(json_member(reply.body, name).raw, "processors").raw));
    MEMBERS_EACH (processor, &client->arena, processors)
        add_processor(client, processor->value.raw, depth, found);
}
// NOLINTEND(misc-no-recursion)

const char *pipelines_list_unrepeatable(struct sync_client *client, const char *name)
{
    struct buffer found = {0};
    add_pipeline(client, name, 0, &found);
    return found.size > 0 ? arena_take(&client->arena, &found) : NULL;
}
