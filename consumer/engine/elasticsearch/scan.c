/* A scroll, the one way to read a snapshot that all versions share. No request has a filter_path:
 * to apply one the engine rewrites each document, and rounds its numbers. */
#include "engine/elasticsearch/parts.h"
#include "engine/elasticsearch/scroll.h"

#define MAX_LOST_SCROLLS 3

static struct engine_request request_search(const struct scan *scan)
{
    struct engine_request request = request_make(
        "POST", "/{}/_search?allow_no_indices=false&allow_partial_search_results=false",
        scan->index);
    buffer_append(&request.path, scan->reads_primaries ? TEXT("&" FROM_PRIMARIES) : TEXT(""));
    buffer_format(&request.body,
                  "{%s\"size\":%zu,\"sort\":[\"_doc\"],\"track_total_hits\":true,\"version\":true}",
                  scan->asks_for_vectors ? "\"_source\":{\"exclude_vectors\":false}," : "",
                  scan->page_size);
    return request;
}

/* Whether the scan has changed its search so that the engine may take it. */
static bool adapt_search(struct scan *scan, const struct engine_reply *reply)
{
    if (wants_smaller_page(reply))
        return scan_shrink_page(scan);
    if (scan->reads_primaries && refuses_primaries(reply)) {
        scan->reads_primaries = false;
        return true;
    }
    const bool refuses_vectors = scan->asks_for_vectors && reply->status == 400;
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
    struct engine_reply reply = sync_client_send(scan->client, request_refresh(scan->index));
    struct error refusal;
    const bool refreshed = reply_check(&reply, &refusal) &&
                           (shards_succeeded(reply.body) || FAIL(&refusal, "a shard failed"));
    if (reply.status == 0)
        return reply_check(&reply, error);
    do
        reply = sync_client_send(scan->client, request_search(scan));
    while (adapt_search(scan, &reply));

    struct page sample;
    const bool good = page_read(&sample, &reply, error) && page_check(&sample, error);
    scan->total = sample.total;
    scan_fit_page(scan, &reply, sample.count);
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
    struct buffer id = {0}, routing = {0}, content = {0};
    const bool keeps_vectors = scan->kept_makers.count > 0;
    bool good = true;
    for (size_t i = 0; good && i < page->count; i++, scan->seen++) {
        const struct hit hit = page->hits[i];
        struct scanned scanned = {
            .id = json_text(hit.id, &id),
            .routing =
                hit.routing.type == JSON_STRING ? json_text(hit.routing, &routing) : TEXT(""),
            .document = keeps_vectors ? hit.source.raw : inference_omit(hit.source.raw, &content),
            .version = -1,
        };
        text_to_integer(hit.version.raw, &scanned.version);
        if (hit.id.type != JSON_STRING || hit.source.type != JSON_OBJECT)
            good = FAIL(error, "a document came without its _id or _source; is _source disabled?");
        else
            good = visitor->visit(visitor->context, &scanned, error);
    }
    buffer_free(&id);
    buffer_free(&routing);
    buffer_free(&content);
    return good;
}

/* The last reply stays in the client. */
static bool read_pages(struct scan *scan, struct scroll *scroll, const struct scan_visitor *visitor,
                       struct error *error)
{
    struct page page;
    struct engine_reply reply =
        sync_client_send(scan->client, scroll_request_first(scroll, request_search(scan)));
    bool good;
    for (scan->seen = 0;; reply = sync_client_try(scan->client, scroll_request_next(scroll))) {
        good = page_read(&page, &reply, error) && page_check(&page, error);
        scroll_note_page(scroll, &page);
        scan->total = scroll->total;
        good = good && visit_page(scan, &page, visitor, error);
        if (!good || page.count == 0 || scroll->seen >= scroll->total || scroll->id == NULL)
            break;
    }
    return good && scan_check_count(scan, scan->seen, error);
}

/* A scroll keeps the size of page that it began with, so it can only shrink by beginning again. */
static bool read_index(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    const struct engine_reply *last = &scan->client->reply;
    for (int lost = 0;;) {
        struct scroll scroll = {.arena = &scan->client->arena,
                                .lifetime = scan->tolerates_writes ? "1h" : "5m"};
        const bool good = read_pages(scan, &scroll, visitor, error);
        const bool shrinks = !good && wants_smaller_page(last);
        const bool again = shrinks ? scan_shrink_page(scan)
                                   : !last->ok && scroll.id != NULL && scan->tolerates_writes &&
                                         lost++ < MAX_LOST_SCROLLS;
        if (scroll.id != NULL)
            sync_client_try(scan->client, scroll_request_close(&scroll));
        if (!again)
            return good;
        LOG(scan->log, LOG_INFO,
            shrinks ? "reading again, in smaller pages" : "reading again, as the scroll was lost",
            FIELD_STRING("index", scan->index), FIELD_NUMBER("documents", scan->page_size));
        visitor->restart(visitor->context);
    }
}

const struct scan_calls elasticsearch_scan = {
    .open = open_index, .read = read_index, .outline_makers = inference_outline};
