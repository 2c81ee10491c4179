/* Primary keys: which an index has, and where a document keeps its id. */
#include "engine/meilisearch/parts.h"

const char *keys_choose(struct call *call, const struct engine_reply *reply)
{
    if (reply->status != 200 && reply->status != 403 && reply->status != 404)
        return NULL;
    const struct text key = read_primary_key(reply, &call->arena);
    return key.size > 0 ? key.data : call->sink->settings->primary_key;
}

/* A dot in a primary key may be part of a name, or lead into an object. */
struct json_value keys_find_id(struct text document, const char *primary_key)
{
    struct buffer name = {0};
    struct json_value id = json_member(document, primary_key);
    for (const char *dot; id.type == JSON_ABSENT && (dot = strchr(primary_key, '.')) != NULL;) {
        name.size = 0;
        buffer_append(&name, (struct text){primary_key, (size_t)(dot - primary_key)});
        document = json_member(document, buffer_string(&name)).raw;
        primary_key = dot + 1;
        id = json_member(document, primary_key);
    }
    buffer_free(&name);
    return id.type == JSON_STRING || id.type == JSON_NUMBER ? id : (struct json_value){0};
}
