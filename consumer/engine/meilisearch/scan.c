/* Pages by offset. There is no snapshot: a write meanwhile is noticed only if the count changes,
 * unless the pages overlap. */
#include <inttypes.h>

#include "common/net/url.h"
#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/overlap.h"
#include "engine/meilisearch/parts.h"
#include "engine/meilisearch/tasks.h"
#include "engine/meilisearch/vectors.h"

#define VECTORS "retrieveVectors=true"
#define MAX_OVERLAP 64 /* Documents. */

static struct sync_reply ask_for_page(struct scan *scan, int64_t offset, size_t limit)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/documents?limit=%zu&offset=%" PRId64 "%s",
                  sync_client_path(scan->client, "/indexes/{}", scan->index), limit, offset,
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
    reply = ask_for_page(scan, 0, 0);
    if (reply.failure.status == 400) {
        scan->asks_for_vectors = false;
        reply = ask_for_page(scan, 0, 0);
    }
    const bool good = read_page(&reply, &page, error);
    scan->total = page.total;
    buffer_free(&page.results);
    return good;
}

/* With an `overlap`, only what is new to it. */
static bool visit_page(struct scan *scan, const struct listing *page, const struct overlap *overlap,
                       const struct scan_visitor *visitor, struct error *error)
{
    struct buffer scratch = {0};
    bool good = true;
    for (size_t i = 0; good && i < listing_count(page); i++) {
        if (overlap != NULL && !overlap_is_new(overlap, i))
            continue;
        const struct json_value id = keys_find_id(listing_at(page, i), scan->primary_key);
        const struct scanned scanned = {json_text(id, &scratch), TEXT(""), listing_at(page, i), -1};
        good = (id.type != JSON_ABSENT || FAIL(error, "a document came without its primary key")) &&
               visitor->visit(visitor->context, &scanned, error);
        scan->seen++;
    }
    buffer_free(&scratch);
    return good;
}

/* It grows by steps, so as not to ask again for the page that was too large. */
static void grow_page(struct scan *scan, const struct sync_reply *reply, size_t count)
{
    const size_t most = scan->page_size * 4;
    scan_fit_page(scan, reply, count);
    scan->page_size = SMALLER(scan->page_size, most);
}

static bool read_next_page(struct scan *scan, struct listing *page,
                           const struct scan_visitor *visitor, struct error *error)
{
    struct sync_reply reply;
    do
        reply = ask_for_page(scan, scan->seen, scan->page_size);
    while (reply.http.too_large && scan_shrink_page(scan));
    if (!read_page(&reply, page, error))
        return false;
    if (page->total != scan->total)
        return FAIL(error, "it went from %" PRId64 " to %" PRId64 " documents while it was read",
                    scan->total, page->total);
    if (listing_count(page) == 0)
        return scan_check_count(scan, error);
    grow_page(scan, &reply, listing_count(page));
    return visit_page(scan, page, NULL, visitor, error);
}

static bool read_at_rest(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    struct listing page = {0};
    bool good;
    do
        good = read_next_page(scan, &page, visitor, error);
    while (good && scan->seen < scan->total);
    buffer_free(&page.results);
    return good && scan_check_count(scan, error);
}

struct paging {
    struct listing page;
    struct overlap overlap;
    int64_t end;  /* The offset after the last page that joined. */
    int64_t back; /* How much further back to look, since a page did not. */
    bool done;
};

static bool join_page(const struct scan *scan, struct paging *paging, size_t needed)
{
    struct buffer scratch = {0};
    overlap_begin_page(&paging->overlap);
    for (size_t i = 0; i < listing_count(&paging->page); i++)
        overlap_add(
            &paging->overlap,
            json_text(keys_find_id(listing_at(&paging->page, i), scan->primary_key), &scratch));
    buffer_free(&scratch);
    return overlap_join(&paging->overlap, needed);
}

static bool read_overlapping_page(struct scan *scan, struct paging *paging,
                                  const struct scan_visitor *visitor, struct error *error)
{
    const size_t shared = SMALLER(scan->page_size, MAX_OVERLAP);
    const int64_t offset = LARGER(paging->end - paging->back - (int64_t)shared, 0);
    const struct sync_reply reply = ask_for_page(scan, offset, shared + scan->page_size);
    if (reply.http.too_large && scan_shrink_page(scan))
        return true;
    if (!read_page(&reply, &paging->page, error))
        return false;
    /* An index that was empty had no primary key yet, and all that it has now is new. */
    paging->done = scan->total == 0 && scan->seen == 0;
    if (paging->done)
        return true;
    if (!join_page(scan, paging, offset > 0 ? (shared + 3) / 4 : 0)) {
        paging->back = 2 * paging->back + (int64_t)shared;
        return true;
    }
    const size_t count = listing_count(&paging->page);
    scan->total = paging->page.total;
    paging->end = offset + (int64_t)count;
    paging->back = 0;
    paging->done = paging->end >= scan->total;
    if (!paging->done && count <= shared)
        return FAIL(error, "the engine gave %" PRId64 " of %" PRId64 " documents", paging->end,
                    scan->total);
    grow_page(scan, &reply, count);
    return visit_page(scan, &paging->page, &paging->overlap, visitor, error);
}

static bool read_amid_writes(struct scan *scan, const struct scan_visitor *visitor,
                             struct error *error)
{
    struct paging paging = {0};
    bool good = true;
    while (good && !paging.done)
        good = read_overlapping_page(scan, &paging, visitor, error);
    buffer_free(&paging.page.results);
    overlap_free(&paging.overlap);
    return good;
}

static bool read_index(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    return (scan->tolerates_writes ? read_amid_writes : read_at_rest)(scan, visitor, error);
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

static void foresee(const struct scan *scan, const struct operation *operation, struct text stored,
                    struct buffer *out)
{
    struct buffer sent = {0};
    tasks_encode_document(operation, scan->primary_key, &sent);
    sent.size--; /* Its line break. */
    vectors_foresee(buffer_text(&sent), stored, out);
    buffer_free(&sent);
}

const struct scan_calls meilisearch_scan = {open_index, read_index, fetch, foresee};
