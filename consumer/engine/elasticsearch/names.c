/* Every name that leads a write to the indexes of a query. The engine resolves an index to its
 * aliases, but an alias only to its indexes, so those are resolved in turn. */
#include "engine/elasticsearch/parts.h"

static void report(const struct call *call, struct json_value name, struct arena *arena)
{
    if (name.type == JSON_STRING)
        call->search.on_name(call->search.context, member_decode(name, arena));
}

static void report_all(const struct call *call, const struct engine_reply *reply)
{
    MEMBERS_EACH (kind, reply->arena, reply->body) {
        MEMBERS_EACH (entry, reply->arena, kind->value.raw) {
            report(call, json_member(entry->value.raw, "name"), reply->arena);
            report(call, json_member(entry->value.raw, "data_stream"), reply->arena);
            MEMBERS_EACH (alias, reply->arena, json_member(entry->value.raw, "aliases").raw)
                report(call, alias->value, reply->arena);
        }
    }
}

static void on_resolved(struct call *call, const struct engine_reply *reply);

static void resolve(struct call *call, struct text names)
{
    call_send(call, request_make("GET", "/_resolve/index/{}", arena_string(&call->arena, names)),
              on_resolved);
}

static void on_resolved(struct call *call, const struct engine_reply *reply)
{
    const struct json_value aliases = json_member(reply->body, "aliases");
    if (reply->status != 200 || aliases.type != JSON_ARRAY) {
        call_end_search(call, call_classify_read(call, reply));
        return;
    }
    report_all(call, reply);
    struct buffer indexes = {0};
    MEMBERS_EACH (alias, reply->arena, aliases.raw)
        MEMBERS_EACH (index, reply->arena, json_member(alias->value.raw, "indices").raw)
            buffer_format(&indexes, "%s%s", indexes.size > 0 ? "," : "",
                          member_decode(index->value, reply->arena).data);
    if (indexes.size > 0)
        resolve(call, buffer_text(&indexes));
    else
        call_end_search(call, classify_as(VERDICT_STORED, ""));
    buffer_free(&indexes);
}

void elasticsearch_list_names(struct call *call)
{
    resolve(call, call->search.operation->index);
}
