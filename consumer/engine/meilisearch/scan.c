/* Pages by offset. There is no snapshot: a write meanwhile is noticed only if the count changes,
 * unless the pages overlap. */
#include <inttypes.h>

#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/parts.h"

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

    struct listing page;
    reply = ask_for_page(scan, 0, 0);
    if (reply.status == 400) {
        scan->asks_for_vectors = false;
        reply = ask_for_page(scan, 0, 0);
    }
    const bool good = listing_read(&page, &reply, scan->primary_key, error);
    scan->total = page.total;
    return good;
}

static bool visit_page(struct scan *scan, const struct listing *page,
                       const struct scan_visitor *visitor, struct error *error)
{
    struct buffer content = {0};
    bool good = true;
    for (const struct listed *at = page->results; good && at < page->results + page->count; at++) {
        if (at->is_known)
            continue;
        const struct scanned scanned = {.id = at->id,
                                        .routing = TEXT(""),
                                        .document =
                                            vectors_omit_generated(scan, at->document, &content),
                                        .version = -1};
        good = at->id_type != JSON_ABSENT ? visitor->visit(visitor->context, &scanned, error)
                                          : FAIL(error, "a document came without its primary key");
        scan->seen += good;
    }
    buffer_free(&content);
    return good;
}

/* A page grows by steps, so as not to ask again for the page that was too large. */
static void grow_page(struct scan *scan, const struct engine_reply *reply, size_t count)
{
    const size_t most = scan->page_size * 4;
    scan_fit_page(scan, reply, count);
    scan->page_size = SMALLER(scan->page_size, most);
}

struct paging {
    struct buffer seen; /* For overlap_join. */
    int64_t end;        /* The offset after the last page that was visited. */
    int64_t back;       /* How much further back to look, since a page did not join. */
    bool done;
};

static bool read_page(struct scan *scan, struct paging *paging, const struct scan_visitor *visitor,
                      struct error *error)
{
    const bool overlaps = scan->tolerates_writes;
    const size_t shared = overlaps ? SMALLER(scan->page_size, MAX_OVERLAP) : 0;
    const int64_t offset = LARGER(paging->end - paging->back - (int64_t)shared, 0);
    const struct engine_reply reply = ask_for_page(scan, offset, shared + scan->page_size);
    struct listing page;
    if (reply.too_large && scan_shrink_page(scan))
        return true;
    if (!listing_read(&page, &reply, scan->primary_key, error))
        return false;
    if (!overlaps && page.total != scan->total)
        return FAIL(error, "it went from %" PRId64 " to %" PRId64 " documents while it was read",
                    scan->total, page.total);
    /* An index that was empty had no primary key yet, and all that it has now is new. */
    paging->done = overlaps && scan->total == 0 && scan->seen == 0;
    if (paging->done)
        return true;
    if (overlaps && !overlap_join(&paging->seen, &page, offset > 0 ? (shared + 3) / 4 : 0)) {
        paging->back = 2 * paging->back + (int64_t)shared;
        return true;
    }
    scan->total = page.total;
    paging->end = offset + (int64_t)page.count;
    paging->back = 0;
    paging->done = paging->end >= scan->total;
    if (!paging->done && page.count <= shared)
        return scan_check_count(scan, paging->end, error);
    grow_page(scan, &reply, page.count);
    return visit_page(scan, &page, visitor, error);
}

static bool read_index(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    struct paging paging = {0};
    bool good = true;
    while (good && !paging.done)
        good = read_page(scan, &paging, visitor, error);
    buffer_free(&paging.seen);
    return good && (scan->tolerates_writes || scan_check_count(scan, scan->seen, error));
}

const struct scan_calls meilisearch_scan = {.open = open_index,
                                            .read = read_index,
                                            .outline_makers = vectors_outline_embedders,
                                            .foresee = vectors_foresee};
