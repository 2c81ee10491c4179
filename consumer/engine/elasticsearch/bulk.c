/* One _bulk request a job. */
#include "engine/elasticsearch/bulk.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/duration.h"
#include "common/json/write.h"
#include "engine/elasticsearch/parts.h"

static int compare_names(const void *name, const void *listed)
{
    return text_compare(*(const struct text *)name, text_of(*(const char *const *)listed));
}

/* A delete would ignore the requirement. */
static bool requires_alias(const struct sink_job *job, const struct operation *operation)
{
    return job->aliases.count > 0 && operation->kind != OPERATION_DELETE &&
           bsearch(&operation->index, (const void *)job->aliases.items, job->aliases.count,
                   sizeof(char *), compare_names) != NULL;
}

static void encode_action(const struct sink_job *job, const struct operation *operation,
                          struct buffer *body)
{
    buffer_append(body, TEXT("{\""));
    buffer_append(body, text_of(operation->dry_run ? "index" : operation_name(operation->kind)));
    buffer_append(body, TEXT("\":{\"_index\":"));
    json_write_string(body, operation->index);
    if (operation->id.size > 0) {
        buffer_append(body, TEXT(",\"_id\":"));
        json_write_string(body, operation->id);
    }
    if (operation->routing.size > 0)
        json_write_string_member(body, "routing", operation->routing);
    if (operation->pipeline.size > 0 && operation->kind != OPERATION_DELETE)
        json_write_string_member(body, "pipeline", operation->pipeline);
    if (requires_alias(job, operation))
        buffer_append(body, TEXT(",\"require_alias\":true"));
    if (operation->dry_run) /* This condition is never true, and is tested after the pipeline. */
        buffer_append(body, TEXT(",\"_id\":\"" PROBE_ID "\",\"if_seq_no\":4611686018427387904,"
                                 "\"if_primary_term\":4611686018427387904"));
    if (operation->condition != NULL && operation->condition->exists && !operation->versioned) {
        json_write_integer_member(body, "if_seq_no", operation->condition->sequence);
        json_write_integer_member(body, "if_primary_term", operation->condition->term);
    }
    if (operation->versioned) {
        buffer_append(body, TEXT(",\"version_type\":\"external_gte\",\"version\":"));
        buffer_append_integer(body, operation->version);
    }
    buffer_append(body, TEXT("}}\n"));
}

/* With doc_as_upsert, OpenSearch runs the index's pipelines on the fields, whatever the action
 * names. So an update that switches them off spells its upsert out. */
static void encode_update(const struct operation *update, struct buffer *body)
{
    buffer_append_byte(body, '{');
    if (!update->skips_missing && update->pipeline.size > 0) {
        buffer_append(body, TEXT("\"upsert\":"));
        json_write_one_line(body, update->document);
        buffer_append_byte(body, ',');
    } else if (!update->skips_missing) {
        buffer_append(body, TEXT("\"doc_as_upsert\":true,"));
    }
    buffer_append(body, TEXT("\"doc\":"));
    json_write_one_line(body, update->document);
    buffer_append_byte(body, '}');
}

/* Warms the document of the third of these operations, and about the place where it will go. */
static void warm(const struct operation *const *next, const struct buffer *body)
{
    const struct text document = next[2]->document;
    const size_t place = body->size + operation_bytes(next[0]) + operation_bytes(next[1]);
    memory_warm(document.data, document.size);
    if (place + document.size <= body->capacity)
        memory_warm(body->data + place, document.size);
}

void bulk_encode(const struct sink_job *job, struct buffer *body)
{
    sink_job_reserve(job, body);
    for (size_t i = 0; i < job->count; i++) {
        const struct operation *operation = job->operations[i];
        if (i + 2 < job->count)
            warm(job->operations + i, body);
        encode_action(job, operation, body);
        if (operation->kind == OPERATION_DELETE)
            continue;
        if (operation->kind == OPERATION_UPDATE)
            encode_update(operation, body);
        else
            json_write_one_line(body, operation->document);
        buffer_append_byte(body, '\n');
    }
}

static void on_reply(struct call *call, const struct engine_reply *reply)
{
    bulk_classify(&call->job, reply, call->verdicts);
    call_end(call);
}

/* Unasked, the engine waits a minute for a missing shard. With a shorter wait, only that shard's
 * items fail, and not the whole request by our own time-out. */
void elasticsearch_write(struct call *call)
{
    struct engine_request request = request_make("POST", BULK_PATH);
    buffer_format(&request.path, "&timeout=%" PRId64 "ms",
                  LARGER(call->sink->settings->timeout / 2 / MILLISECOND, 1));
    request.content_type = "application/x-ndjson";
    bulk_encode(&call->job, &request.body);
    call_send_guarded(call, request, on_reply);
}
