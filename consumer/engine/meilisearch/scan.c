/* Pages by offset. There is no snapshot: a write meanwhile is noticed only if the count changes. */
#include <inttypes.h>

#include "common/net/url.h"
#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/parts.h"

#define VECTORS "retrieveVectors=true"

static struct sync_reply ask_for_page(struct scan *scan, size_t limit)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/documents?limit=%zu&offset=%" PRId64 "%s",
                  sync_client_path(scan->client, "/indexes/{}", scan->index), limit, scan->seen,
                  scan->asks_for_vectors ? "&" VECTORS : "");
    const struct sync_reply reply =
        sync_client_send(scan->client, "GET", buffer_string(&path), TEXT(""));
    buffer_free(&path);
    return reply;
}

/* The caller frees `results`, which may be in use from an earlier page. */
static bool read_page(const struct sync_reply *reply, struct listing *page, struct error *error)
{
    const struct json_scan how = listing_begin(page);
    return scan_parse_reply(reply, &how, error) &&
           (page->total >= 0 || FAIL(error, "the reply has no count of documents"));
}

static bool open_index(struct scan *scan, struct error *error)
{
    struct sync_client *client = scan->client;
    struct sync_reply reply = sync_client_send(
        client, "GET", sync_client_path(client, "/indexes/{}", scan->index), TEXT(""));
    if (!sync_reply_check(&reply, error))
        return false;
    scan->primary_key = reply_member(reply.body, "primaryKey", &client->arena).data;

    struct listing page = {0};
    reply = ask_for_page(scan, 0);
    if (reply.failure.status == 400) {
        scan->asks_for_vectors = false;
        reply = ask_for_page(scan, 0);
    }
    const bool good = read_page(&reply, &page, error);
    scan->total = page.total;
    buffer_free(&page.results);
    return good;
}

static bool visit_page(struct scan *scan, const struct listing *page,
                       const struct scan_visitor *visitor, struct error *error)
{
    struct buffer scratch = {0};
    bool good = true;
    for (size_t i = 0; good && i < listing_count(page); i++, scan->seen++) {
        const struct json_value id = keys_find_id(listing_at(page, i), scan->primary_key);
        if (id.type != JSON_ABSENT)
            good = visitor->visit(visitor->context, json_text(id, &scratch), listing_at(page, i),
                                  error);
        else
            good = FAIL(error, "a document came without its primary key");
    }
    buffer_free(&scratch);
    return good;
}

static bool read_next_page(struct scan *scan, struct listing *page,
                           const struct scan_visitor *visitor, struct error *error)
{
    struct sync_reply reply;
    do
        reply = ask_for_page(scan, scan->page_size);
    while (reply.http.too_large && scan_shrink_page(scan));
    if (!read_page(&reply, page, error))
        return false;
    if (page->total != scan->total)
        return FAIL(error, "it went from %" PRId64 " to %" PRId64 " documents while it was read",
                    scan->total, page->total);
    const size_t count = listing_count(page);
    if (count == 0)
        return scan_check_count(scan, error);
    /* It grows by steps, so as not to ask again for the page that was too large. */
    const size_t most = scan->page_size * 4;
    scan_fit_page(scan, &reply, count);
    scan->page_size = SMALLER(scan->page_size, most);
    return visit_page(scan, page, visitor, error);
}

static bool read_index(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    struct listing page = {0};
    bool good;
    do
        good = read_next_page(scan, &page, visitor, error);
    while (good && scan->seen < scan->total);
    buffer_free(&page.results);
    return good && scan_check_count(scan, error);
}

static struct text fetch(struct scan *scan, struct text id)
{
    struct buffer path = {0};
    buffer_append(&path,
                  text_of(sync_client_path(scan->client, "/indexes/{}/documents/", scan->index)));
    url_append_escaped(&path, id);
    buffer_append(&path, scan->asks_for_vectors ? TEXT("?" VECTORS) : TEXT(""));
    const struct sync_reply reply =
        sync_client_try(scan->client, "GET", buffer_string(&path), TEXT(""));
    buffer_free(&path);
    const bool found = reply.ok && text_starts_with(reply.body, "{") &&
                       json_scan(reply.body, &(struct json_scan){0}, NULL);
    return found ? reply.body : TEXT("");
}

const struct scan_calls meilisearch_scan = {open_index, read_index, fetch};
