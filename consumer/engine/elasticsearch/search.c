/* The ids that a query matches. The steps are: refresh; make sure of each field's type; scroll. */
#include <inttypes.h>

#include "common/json/write.h"
#include "common/net/url.h"
#include "engine/elasticsearch/page.h"
#include "engine/elasticsearch/parts.h"

#define PAGE "5000"
#define KEEP_ALIVE "2m"
/* Of data streams, whose own names take only new documents. */
#define BACKING_INDEXES ".ds-*"

struct search {
    size_t checked;        /* How many of the query's fields. */
    struct text field;     /* The one being checked. */
    bool spans_indexes;    /* The name that was searched does not lead a write to every match. */
    const char *scroll_id; /* Quoted; or NULL. */
    int64_t seen, total;
    struct verdict outcome;
};

static void end(struct read_call *call, enum verdict_kind kind, const char *error)
{
    read_call_end_search(call, (struct verdict){kind, .error = text_of(error)});
}

/* No document is in an index that is missing, but one that goes during the search may be one of
 * several. A value of the wrong type is the message's fault. */
static struct verdict classify(struct read_call *call, const struct http_reply *reply)
{
    const struct search *search = call->state;
    const struct engine_error failure = engine_error_read(reply, &call->arena);
    struct verdict verdict = read_call_classify(call, reply);
    if (engine_error_is(&failure, NO_SUCH_INDEX))
        verdict.kind = search->spans_indexes ? VERDICT_RETRY : VERDICT_STORED;
    else if (reply->status == 400 && text_contains(reply->body, TEXT("failed to create query")))
        verdict.kind = VERDICT_REFUSED;
    return verdict;
}

static void post_to_index(struct read_call *call, const char *rest, struct buffer *body,
                          http_done_fn *done)
{
    struct buffer path = {0};
    buffer_append_byte(&path, '/');
    url_append_escaped(&path, call->search.operation->index);
    buffer_append(&path, text_of(rest));
    read_call_post(call, buffer_string(&path), body, done);
    buffer_free(&path);
}

static void on_cleared(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    (void)reply;
    read_call_end_search(call, ((const struct search *)call->state)->outcome);
}

/* The engine allows only so many scrolls to be open. */
static void end_scroll(struct read_call *call, struct verdict outcome)
{
    struct search *search = call->state;
    struct buffer body = {0};
    search->outcome = outcome;
    if (search->scroll_id == NULL) {
        read_call_end_search(call, outcome);
        return;
    }
    buffer_format(&body, "{\"scroll_id\":%s}", search->scroll_id);
    client_send(call->sink->client,
                &(struct client_request){"DELETE", "/_search/scroll", "application/json", &body,
                                         on_cleared, .context = call});
}

static void report_page(struct read_call *call, const struct page *page)
{
    struct search *search = call->state;
    struct buffer scratch[3] = {{0}};
    for (size_t i = 0; i < page_count(page); i++, search->seen++) {
        const struct hit hit = page_at(page, i);
        const struct text index = json_text(hit.index, &scratch[0]);
        const bool needs_index =
            search->spans_indexes || text_matches(index, TEXT(BACKING_INDEXES));
        struct match match = {needs_index ? index : call->search.operation->index,
                              json_text(hit.id, &scratch[1]),
                              .routing = json_text(hit.routing, &scratch[2])};
        text_to_integer(hit.version.raw, &match.version);
        call->search.on_match(call->search.context, &match);
    }
    for (size_t i = 0; i < COUNT_OF(scratch); i++)
        buffer_free(&scratch[i]);
}

/* VERDICT_UNSET if there is more to come. */
static struct verdict read_page(struct read_call *call, const struct http_reply *reply,
                                struct page *page)
{
    struct search *search = call->state;
    struct error error;
    const struct json_scan scan = page_begin(page);
    if (reply->status != 200 || !json_scan(reply->body, &scan, NULL))
        return classify(call, reply);
    if (page->scroll_id.type == JSON_STRING && !text_is(page->scroll_id.raw, search->scroll_id))
        search->scroll_id = arena_string(&call->arena, page->scroll_id.raw);
    if (search->seen == 0)
        search->total = page->total;
    const bool is_last = search->seen + (int64_t)page_count(page) >= search->total;
    if (!page_check(page, &error) || (!is_last && (page_count(page) == 0 || !search->scroll_id) &&
                                      !FAIL(&error, "the scroll ended early")))
        return (struct verdict){VERDICT_RETRY,
                                .error = text_of(arena_string(&call->arena, text_of(error.text)))};
    report_page(call, page);
    return (struct verdict){is_last                                      ? VERDICT_STORED
                            : call->search.goes_on(call->search.context) ? VERDICT_UNSET
                                                                         : VERDICT_UNFINISHED,
                            .error = TEXT("")};
}

static void on_page(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    struct page page = {0};
    struct buffer body = {0};
    const struct verdict outcome = read_page(call, reply, &page);
    buffer_free(&page.hits);
    if (outcome.kind != VERDICT_UNSET) {
        end_scroll(call, outcome);
        return;
    }
    buffer_format(&body, "{\"scroll\":\"" KEEP_ALIVE "\",\"scroll_id\":%s}",
                  ((const struct search *)call->state)->scroll_id);
    read_call_post(call, "/_search/scroll", &body, on_page);
}

static void encode_term(void *context, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    struct buffer *body = context;
    if (depth != 1)
        return;
    json_write_separator(body);
    buffer_append(body, TEXT("{\"term\":{"));
    buffer_append(body, path[0].key);
    buffer_append(body, TEXT(":{\"value\":"));
    buffer_append(body, value.raw);
    buffer_append(body, TEXT("}}}"));
}

static void begin_scroll(struct read_call *call)
{
    const struct operation *operation = call->search.operation;
    const struct query *query = operation->query;
    struct buffer body = {0};
    buffer_format(&body,
                  "{\"size\":" PAGE ",\"sort\":[\"_doc\"],\"_source\":false,\"version\":%s,"
                  "\"track_total_hits\":true,\"query\":{\"bool\":{\"filter\":[",
                  query->expired_at != 0 ? "true" : "false");
    if (query->expired_at != 0) {
        buffer_format(&body, "{\"range\":{\"" TOMBSTONE_EXPIRY "\":{\"lt\":%" PRId64 "}}}",
                      query->expired_at);
    } else if (query->fields.size == 0) {
        buffer_append(&body, TEXT("{\"ids\":{\"values\":["));
        json_write_string(&body, operation->id);
        buffer_append(&body, TEXT("]}}"));
    } else {
        json_scan(query->fields, &(struct json_scan){encode_term, &body, .depth = 1}, NULL);
    }
    buffer_append(&body, TEXT("]}}}"));
    post_to_index(call, "/_search?allow_partial_search_results=false&scroll=" KEEP_ALIVE, &body,
                  on_page);
}

static void check_next_field(struct read_call *call);

static void note_second_index(void *context, const struct json_step *path, size_t depth,
                              struct json_value value)
{
    (void)value;
    *(bool *)context |= depth == 1 && path[0].index > 0;
}

static void on_field(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    struct search *search = call->state;
    struct error error;
    const struct json_value indexes = json_member(reply->body, "indices");
    json_scan(indexes.raw,
              &(struct json_scan){note_second_index, &search->spans_indexes, .depth = 1}, NULL);
    if (reply->status != 200 || indexes.type != JSON_ARRAY)
        read_call_end_search(call, classify(call, reply));
    else if (fields_read_reply(reply->body, search->field, &error) == FIELD_INEXACT)
        end(call, VERDICT_INDEX_DOWN, error.text);
    else
        check_next_field(call);
}

static void find_field(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct read_call *call = context;
    struct search *search = call->state;
    struct buffer scratch = {0};
    (void)value;
    if (depth == 1 && path[0].index == search->checked)
        search->field = text_of(arena_string(&call->arena, json_unquote(path[0].key, &scratch)));
    buffer_free(&scratch);
}

static void check_next_field(struct read_call *call)
{
    const struct operation *operation = call->search.operation;
    struct search *search = call->state;
    struct buffer path = {0};
    search->field = TEXT("");
    json_scan(operation->query->fields, &(struct json_scan){find_field, call, .depth = 1}, NULL);
    search->checked++;
    if (search->field.size == 0) {
        begin_scroll(call);
        return;
    }
    fields_append_path(&path, operation->index, search->field);
    client_get(call->sink->client, buffer_string(&path), on_field, call);
    buffer_free(&path);
}

static void on_refreshed(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    if (reply->status != 200)
        read_call_end_search(call, classify(call, reply));
    else if (!shards_succeeded(reply->body))
        end(call, VERDICT_INDEX_DOWN, "a shard could not be refreshed");
    else
        check_next_field(call);
}

void elasticsearch_search(struct read_call *call)
{
    struct search *search = call->state = arena_alloc(&call->arena, 1, sizeof(*search));
    search->spans_indexes = text_has(call->search.operation->index, '*');
    post_to_index(call, "/_refresh", NULL, on_refreshed);
}
