/* Documents by their ids, with one _mget. That sees writes that are not refreshed yet. */
#include "common/json/write.h"
#include "engine/elasticsearch/parts.h"

#define VECTORS "_source_exclude_vectors"

struct item {
    struct json_value id, found, source, error;
    struct revision revision;
};

struct reading {
    struct item item;    /* The one being read. */
    struct buffer items; /* Of struct item. */
};

/* The shape is {"docs": [{"_id": "7", "found": true, ...}, ...]}. */
static void read_value(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct reading *reading = context;
    struct item *item = &reading->item;
    if (depth < 2 || !json_says(path[0].key, TEXT("docs")))
        return;
    if (depth == 2) {
        buffer_append_item(&reading->items, item, sizeof(*item));
        *item = (struct item){0};
    } else if (json_says(path[2].key, TEXT("_id"))) {
        item->id = value;
    } else if (json_says(path[2].key, TEXT("found"))) {
        item->found = value;
    } else if (json_says(path[2].key, TEXT("_source"))) {
        item->source = value;
    } else if (json_says(path[2].key, TEXT("error"))) {
        item->error = value;
    } else if (json_says(path[2].key, TEXT("_seq_no"))) {
        text_to_integer(value.raw, &item->revision.sequence);
    } else if (json_says(path[2].key, TEXT("_primary_term"))) {
        text_to_integer(value.raw, &item->revision.term);
    }
}

static struct verdict classify_error(struct call *call, struct json_value error)
{
    const struct engine_error failure = engine_error_parse(0, error.raw, &call->arena);
    if (engine_error_is(&failure, NO_SUCH_INDEX))
        return (struct verdict){.kind = VERDICT_UNSET};
    const bool is_busy = engine_error_is(&failure, "rejected_execution_exception "
                                                   "es_rejected_execution_exception "
                                                   "circuit_breaking_exception");
    return (struct verdict){.kind = is_busy ? VERDICT_THROTTLED
                                    : engine_error_is(&failure, "routing_missing_exception")
                                        ? VERDICT_REFUSED
                                        : VERDICT_INDEX_DOWN,
                            .error = failure.words};
}

static void report_item(struct call *call, size_t position, const struct item *item)
{
    struct stored stored = {.revision = item->revision, .document = item->source.raw};
    struct verdict *failure = &call->verdicts[position];
    stored.revision.exists = text_is(item->found.raw, "true");
    if (item->error.type != JSON_ABSENT)
        *failure = classify_error(call, item->error);
    else if (stored.revision.exists && item->source.type != JSON_OBJECT)
        *failure = (struct verdict){
            .kind = VERDICT_INDEX_DOWN,
            .error = TEXT("the index keeps no _source, which version_field and merge need")};
    if (failure->kind == VERDICT_UNSET)
        call_report(call, position, &stored);
}

static bool is_whole(const struct sink_job *job, const struct item *items, size_t count)
{
    bool good = count == job->count;
    for (size_t i = 0; good && i < count; i++)
        good = json_says(items[i].id.raw, job->operations[i]->id) &&
               (items[i].found.type == JSON_BOOLEAN || items[i].error.type != JSON_ABSENT);
    return good;
}

static void on_reply(struct call *call, const struct engine_reply *reply)
{
    const struct sink_job *job = &call->job;
    if (reply->status == 400 && text_contains(reply->body, TEXT("[" VECTORS "]"))) {
        call->sink->is_older = true;
        elasticsearch_look_up(call);
        return;
    }
    struct reading reading = {0};
    const bool parsed =
        reply->status == 200 &&
        json_scan(reply->body,
                  &(struct json_scan){.visit = read_value, .context = &reading, .depth = 3}, NULL);
    const struct item *items = (const void *)reading.items.data;
    const bool good = parsed && is_whole(job, items, reading.items.size / sizeof(*items));
    for (size_t i = 0; good && i < job->count; i++)
        report_item(call, i, &items[i]);
    buffer_free(&reading.items);
    if (good)
        call_end(call);
    else
        call_end_as(call, call_classify_read(call, reply));
}

/* What is read is written back, so vectors must not be left out, as newer engines do unasked. */
void elasticsearch_look_up(struct call *call)
{
    struct engine_request request =
        request_make("POST", call->sink->is_older ? "/_mget" : "/_mget?" VECTORS "=false");
    struct buffer *body = &request.body;
    buffer_append(body, TEXT("{\"docs\":["));
    for (size_t i = 0; i < call->job.count; i++) {
        const struct operation *key = call->job.operations[i];
        json_write_separator(body);
        buffer_append_byte(body, '{');
        json_write_string_member(body, "_index", key->index);
        json_write_string_member(body, "_id", key->id);
        json_write_optional_member(body, "routing", key->routing);
        buffer_append_byte(body, '}');
    }
    buffer_append(body, TEXT("]}"));
    call_send(call, request, on_reply);
}
