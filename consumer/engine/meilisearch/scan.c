/* Pages by offset. There is no snapshot: a write meanwhile is noticed only if the count changes,
 * unless the pages overlap. */
#include <inttypes.h>

#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/overlap.h"
#include "engine/meilisearch/parts.h"
#include "engine/meilisearch/tasks.h"
#include "engine/meilisearch/vectors.h"

#define MAX_OVERLAP 64 /* Documents. */

static struct engine_reply ask_for_page(struct scan *scan, int64_t offset, size_t limit)
{
    struct engine_request request = request_make("GET", "/indexes/{}/documents", scan->index);
    buffer_format(&request.path, "?limit=%zu&offset=%" PRId64 "%s", limit, offset,
                  scan->asks_for_vectors ? "&retrieveVectors=true" : "");
    return sync_client_send(scan->client, request);
}

static bool open_index(struct scan *scan, struct error *error)
{
    struct sync_client *client = scan->client;
    struct engine_reply reply = sync_client_send(client, request_index(scan->index));
    if (!reply_check(&reply, error))
        return false;
    scan->primary_key = read_primary_key(&reply, &client->arena).data;

    struct listing page = {0};
    reply = ask_for_page(scan, 0, 0);
    if (reply.status == 400) {
        scan->asks_for_vectors = false;
        reply = ask_for_page(scan, 0, 0);
    }
    const bool good = listing_read(&page, &reply, error);
    scan->total = page.total;
    buffer_free(&page.results);
    return good;
}

/* With an `overlap`, visits only the documents that are new to that. */
static bool visit_page(struct scan *scan, const struct listing *page, const struct overlap *overlap,
                       const struct scan_visitor *visitor, struct error *error)
{
    struct buffer scratch = {0};
    bool good = true;
    for (size_t i = 0; good && i < listing_count(page); i++) {
        if (overlap != NULL && !overlap_is_new(overlap, i))
            continue;
        const struct json_value id = keys_find_id(listing_at(page, i), scan->primary_key);
        const struct scanned scanned = {.id = json_text(id, &scratch),
                                        .routing = TEXT(""),
                                        .document = listing_at(page, i),
                                        .version = -1};
        good = (id.type != JSON_ABSENT || FAIL(error, "a document came without its primary key")) &&
               visitor->visit(visitor->context, &scanned, error);
        scan->seen++;
    }
    buffer_free(&scratch);
    return good;
}

/* A page grows by steps, so as not to ask again for the page that was too large. */
static void grow_page(struct scan *scan, const struct engine_reply *reply, size_t count)
{
    const size_t most = scan->page_size * 4;
    scan_fit_page(scan, reply, count);
    scan->page_size = SMALLER(scan->page_size, most);
}

static bool read_next_page(struct scan *scan, struct listing *page,
                           const struct scan_visitor *visitor, struct error *error)
{
    struct engine_reply reply;
    do
        reply = ask_for_page(scan, scan->seen, scan->page_size);
    while (reply.too_large && scan_shrink_page(scan));
    if (!listing_read(page, &reply, error))
        return false;
    if (page->total != scan->total)
        return FAIL(error, "it went from %" PRId64 " to %" PRId64 " documents while it was read",
                    scan->total, page->total);
    if (listing_count(page) == 0)
        return scan_check_count(scan, scan->seen, error);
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
    return good && scan_check_count(scan, scan->seen, error);
}

struct paging {
    struct listing page;
    struct overlap overlap;
    int64_t end;  /* The offset after the last page that joined. */
    int64_t back; /* How much further back to look, since a page did not join. */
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
    const struct engine_reply reply = ask_for_page(scan, offset, shared + scan->page_size);
    if (reply.too_large && scan_shrink_page(scan))
        return true;
    if (!listing_read(&paging->page, &reply, error))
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
        return scan_check_count(scan, paging->end, error);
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

static void foresee(const struct scan *scan, const struct operation *operation, struct text stored,
                    struct buffer *out)
{
    struct buffer sent = {0};
    tasks_encode_document(operation, scan->primary_key, &sent);
    sent.size--; /* Drops the line break. */
    vectors_foresee(buffer_text(&sent), stored, out);
    buffer_free(&sent);
}

const struct scan_calls meilisearch_scan = {
    .open = open_index, .read = read_index, .foresee = foresee};
