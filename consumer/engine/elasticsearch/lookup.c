/* Documents by their ids, with one _mget. That sees writes that are not refreshed yet. */
#include "common/json/write.h"
#include "engine/elasticsearch/parts.h"
#include "engine/elasticsearch/scroll.h"

#define VECTORS "_source_exclude_vectors"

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
                            .error = failure.words,
                            .is_forbidden = engine_error_is(&failure, "security_exception")};
}

static void report_hit(struct call *call, size_t position, struct hit hit)
{
    struct buffer content = {0};
    struct stored stored = {.revision.exists = text_is(hit.found.raw, "true"),
                            .document = inference_omit(hit.source.raw, &content)};
    const struct operation *key = call->job.operations[position];
    struct verdict *failure = &call->verdicts[position];
    text_to_integer(hit.sequence.raw, &stored.revision.sequence);
    text_to_integer(hit.term.raw, &stored.revision.term);
    text_to_integer(hit.version.raw, &stored.revision.version);
    if (hit.error.type != JSON_ABSENT)
        *failure = classify_error(call, hit.error);
    else if (stored.revision.exists && hit.source.type != JSON_OBJECT &&
             (key->kind == OPERATION_UPDATE || !key->keeps_version))
        *failure = classify_as(VERDICT_INDEX_DOWN,
                               "the index keeps no _source, which version_field and updates need");
    stored.lacks_index = hit.error.type != JSON_ABSENT;
    if (failure->kind == VERDICT_UNSET)
        call_report(call, position, &stored);
    buffer_free(&content);
}

static bool is_whole(const struct sink_job *job, const struct page *page)
{
    bool good = page->count == job->count;
    for (size_t i = 0; good && i < job->count; i++) {
        const struct hit hit = page->hits[i];
        good = json_says(hit.id.raw, job->operations[i]->id) &&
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
    struct error ignored;
    const bool good = page_read(&page, reply, &ignored) && is_whole(job, &page);
    for (size_t i = 0; good && i < job->count; i++)
        report_hit(call, i, page.hits[i]);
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
