/* A scroll, the one way to read a snapshot that all versions share. No request has a filter_path:
 * to apply it the engine rewrites each document, and rounds its numbers. */
#include "common/json/write.h"
#include "engine/elasticsearch/page.h"
#include "engine/elasticsearch/parts.h"

#define SEARCH "/{}/_search?allow_no_indices=false&allow_partial_search_results=false"
#define MAX_LOST_SCROLLS 3

static bool read_page(const struct sync_reply *reply, struct page *page, struct error *error)
{
    const struct json_scan how = page_begin(page);
    return scan_parse_reply(reply, &how, error) && page_check(page, error);
}

/* For a reply over the limit, and for an index with a low max_result_window. */
static bool wants_smaller_page(const struct sync_reply *reply)
{
    return reply->http.too_large ||
           (reply->http.status == 400 && text_contains(reply->body, TEXT("max_result_window")));
}

static const char *source_member(const struct scan *scan)
{
    return scan->asks_for_vectors ? "\"_source\":{\"exclude_vectors\":false}," : "";
}

static struct sync_reply search(struct scan *scan, const char *form)
{
    struct sync_client *client = scan->client;
    const char *body = arena_format(
        &client->arena,
        "{%s\"size\":%zu,\"sort\":[\"_doc\"],\"track_total_hits\":true,\"version\":true}",
        source_member(scan), scan->page_size);
    return sync_client_send(client, "POST", sync_client_path(client, form, scan->index),
                            text_of(body));
}

static bool adapt_search(struct scan *scan, const struct sync_reply *reply)
{
    if (wants_smaller_page(reply))
        return scan_shrink_page(scan);
    const bool refuses_vectors = scan->asks_for_vectors && reply->failure.status == 400;
    scan->asks_for_vectors &= !refuses_vectors;
    return refuses_vectors;
}

/* What a mapping keeps out of _source cannot be asked for. */
static void warn_of_hidden_fields(struct scan *scan)
{
    struct index_facts facts;
    elasticsearch_describe(scan->client, scan->index, &facts);
    if (facts.source_is_partial)
        LOG(scan->log, LOG_WARN, "its mapping keeps fields out of _source, and those are not seen",
            FIELD_STRING("index", scan->index));
}

static bool open_index(struct scan *scan, struct error *error)
{
    struct sync_client *client = scan->client;
    struct sync_reply reply = sync_client_send(
        client, "POST", sync_client_path(client, "/{}/_refresh", scan->index), TEXT(""));
    struct error refusal;
    const bool refreshed = sync_reply_check(&reply, &refusal) &&
                           (shards_succeeded(reply.body) || FAIL(&refusal, "a shard failed"));
    if (reply.http.status == 0)
        return sync_reply_check(&reply, error);
    do
        reply = search(scan, SEARCH);
    while (adapt_search(scan, &reply));

    struct page sample = {0};
    const bool good = read_page(&reply, &sample, error);
    scan->total = sample.total;
    scan_fit_page(scan, &reply, page_count(&sample));
    buffer_free(&sample.hits);
    if (good)
        warn_of_hidden_fields(scan);
    scan->is_stale = !refreshed;
    if (good && !refreshed)
        LOG(scan->log, LOG_WARN, "not refreshed, so the latest writes may be unseen",
            FIELD_STRING("index", scan->index), FIELD_STRING("error", refusal.text));
    return good;
}

static bool visit_page(struct scan *scan, const struct page *page,
                       const struct scan_visitor *visitor, struct error *error)
{
    struct buffer id = {0}, routing = {0};
    bool good = true;
    for (size_t i = 0; good && i < page_count(page); i++, scan->seen++) {
        const struct hit hit = page_at(page, i);
        struct scanned scanned = {json_text(hit.id, &id), TEXT(""), hit.source.raw, -1};
        if (hit.routing.type == JSON_STRING)
            scanned.routing = json_text(hit.routing, &routing);
        text_to_integer(hit.version.raw, &scanned.version);
        if (hit.id.type != JSON_STRING || hit.source.type != JSON_OBJECT)
            good = FAIL(error, "a document came without its _id or _source; is _source disabled?");
        else
            good = visitor->visit(visitor->context, &scanned, error);
    }
    buffer_free(&id);
    buffer_free(&routing);
    return good;
}

static struct sync_reply ask_of_scroll(struct scan *scan, const char *method,
                                       const struct buffer *id, const char *more)
{
    struct buffer body = {0};
    buffer_append_byte(&body, '{');
    json_write_raw_member(&body, "scroll_id", buffer_text(id));
    buffer_format(&body, "%s}", more);
    /* One try: if the reply was lost, a second would pass over its page. */
    const struct sync_reply reply =
        sync_client_try(scan->client, method, "/_search/scroll", buffer_text(&body));
    buffer_free(&body);
    return reply;
}

/* Leaves in `id` the scroll's latest id, quoted, and in `reply` the last one. */
static bool scroll(struct scan *scan, const struct scan_visitor *visitor, struct buffer *id,
                   struct sync_reply *reply, struct error *error)
{
    struct page page = {0};
    bool good;
    const char *lifetime = scan->tolerates_writes ? "1h" : "5m";
    const char *first = arena_format(&scan->client->arena, SEARCH "&scroll=%s", lifetime);
    const char *more = arena_format(&scan->client->arena, ",\"scroll\":\"%s\"", lifetime);
    scan->seen = 0;
    for (*reply = search(scan, first);; *reply = ask_of_scroll(scan, "POST", id, more)) {
        good = read_page(reply, &page, error);
        if (page.scroll_id.type == JSON_STRING) {
            id->size = 0;
            buffer_append(id, page.scroll_id.raw);
        }
        if (scan->seen == 0)
            scan->total = page.total;
        good = good && visit_page(scan, &page, visitor, error);
        if (!good || page_count(&page) == 0 || scan->seen >= scan->total)
            break;
    }
    buffer_free(&page.hits);
    return good && scan_check_count(scan, error);
}

/* A scroll keeps the size of page that it began with, so it can only shrink by beginning again. */
static bool read_index(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    for (int lost = 0;;) {
        struct buffer id = {0};
        struct sync_reply reply;
        const bool good = scroll(scan, visitor, &id, &reply, error);
        const bool shrinks = !good && wants_smaller_page(&reply);
        const bool again = shrinks ? scan_shrink_page(scan)
                                   : !reply.ok && id.size > 0 && scan->tolerates_writes &&
                                         lost++ < MAX_LOST_SCROLLS;
        if (id.size > 0)
            ask_of_scroll(scan, "DELETE", &id, "");
        buffer_free(&id);
        if (!again)
            return good;
        LOG(scan->log, LOG_INFO,
            shrinks ? "reading again, in smaller pages" : "reading again, as the scroll was lost",
            FIELD_STRING("index", scan->index), FIELD_NUMBER("documents", scan->page_size));
        visitor->restart(visitor->context);
    }
}

/* A search, since a GET knows neither an alias over several indexes nor a document's routing. */
static struct text fetch(struct scan *scan, struct text id)
{
    struct buffer body = {0};
    buffer_format(&body, "{%s\"size\":1,\"query\":{\"ids\":{\"values\":[", source_member(scan));
    json_write_string(&body, id);
    buffer_append(&body, TEXT("]}}}"));
    const struct sync_reply reply =
        sync_client_try(scan->client, "POST", sync_client_path(scan->client, SEARCH, scan->index),
                        buffer_text(&body));
    buffer_free(&body);

    struct page page = {0};
    struct error ignored;
    const bool found = read_page(&reply, &page, &ignored) && page.total == 1 &&
                       page_count(&page) == 1 && page_at(&page, 0).source.type == JSON_OBJECT;
    const struct text document = found ? page_at(&page, 0).source.raw : TEXT("");
    buffer_free(&page.hits);
    return document;
}

const struct scan_calls elasticsearch_scan = {open_index, read_index, fetch, NULL};
