/* Documents by their ids, with one _mget. That sees writes that are not refreshed yet. */
#include "common/json/write.h"
#include "engine/elasticsearch/parts.h"
#include "engine/elasticsearch/scroll.h"

#define VECTORS "_source_exclude_vectors"

struct verdict lookup_classify(struct call *call, const struct hit *hit)
{
    if (hit->error.type == JSON_ABSENT)
        return (struct verdict){.kind = VERDICT_UNSET};
    const struct engine_error failure = engine_error_parse(0, hit->error.raw, &call->arena);
    if (engine_error_is(&failure, NO_SUCH_INDEX))
        return (struct verdict){.kind = VERDICT_UNSET};
    const bool is_busy = engine_error_is(&failure, "rejected_execution_exception "
                                                   "es_rejected_execution_exception "
                                                   "circuit_breaking_exception");
    return (struct verdict){.kind = is_busy ? VERDICT_THROTTLED
                                    : engine_error_is(&failure, "routing_missing_exception")
                                        ? VERDICT_REFUSED
                                        : VERDICT_INDEX_DOWN,
                            .error = failure.words,
                            .is_forbidden = engine_error_is(&failure, "security_exception")};
}

struct revision lookup_read_revision(const struct hit *hit)
{
    struct revision revision = {.exists = text_is(hit->found.raw, "true")};
    text_to_integer(hit->sequence.raw, &revision.sequence);
    text_to_integer(hit->term.raw, &revision.term);
    text_to_integer(hit->version.raw, &revision.version);
    return revision;
}

static void report_hit(struct call *call, size_t position, struct hit hit)
{
    struct buffer content = {0};
    struct stored stored = {.revision = lookup_read_revision(&hit),
                            .document = inference_omit(hit.source.raw, &content)};
    const struct operation *key = call->job.operations[position];
    struct verdict *failure = &call->verdicts[position];
    *failure = lookup_classify(call, &hit);
    if (stored.revision.exists && hit.source.type != JSON_OBJECT &&
        (key->kind == OPERATION_UPDATE || !key->keeps_version))
        *failure = classify_as(VERDICT_INDEX_DOWN,
                               "the index keeps no _source, which version_field and updates need");
    stored.lacks_index = hit.error.type != JSON_ABSENT;
    if (failure->kind == VERDICT_UNSET)
        call_report(call, position, &stored);
    buffer_free(&content);
}

bool lookup_read(struct page *page, const struct engine_reply *reply,
                 const struct operation *const *keys, size_t count)
{
    struct error ignored;
    bool good = page_read(page, reply, &ignored) && page->count == count;
    for (size_t i = 0; good && i < count; i++) {
        const struct hit hit = page->hits[i];
        good = json_says(hit.id.raw, keys[i]->id) &&
               (hit.found.type == JSON_BOOLEAN || hit.error.type != JSON_ABSENT);
    }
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
    struct page page;
    const bool good = lookup_read(&page, reply, job->operations, job->count);
    for (size_t i = 0; good && i < job->count; i++)
        report_hit(call, i, page.hits[i]);
    if (good)
        call_end(call);
    else
        call_end_as(call, call_classify_read(call, reply));
}

void lookup_encode(const struct operation *const *keys, size_t count, struct buffer *body)
{
    buffer_append(body, TEXT("{\"docs\":["));
    for (size_t i = 0; i < count; i++) {
        json_write_separator(body);
        buffer_append_byte(body, '{');
        json_write_string_member(body, "_index", keys[i]->index);
        json_write_string_member(body, "_id", keys[i]->id);
        json_write_optional_member(body, "routing", keys[i]->routing);
        buffer_append_byte(body, '}');
    }
    buffer_append(body, TEXT("]}"));
}

/* What is read is written back, so vectors must not be left out, as newer engines do unasked. */
void elasticsearch_look_up(struct call *call)
{
    struct engine_request request =
        request_make("POST", call->sink->is_older ? "/_mget" : "/_mget?" VECTORS "=false");
    lookup_encode(call->job.operations, call->job.count, &request.body);
    call_send(call, request, on_reply);
}
