#include "engine/scan.h"

#include <inttypes.h>

#include "common/net/url.h"
#include "engine/scan_backend.h"

/* Far below the limit on a reply, since the next documents may be larger. */
#define PAGE_BYTES ((size_t)2 << 20)
#define MAX_PAGE 5000

static const struct scan_backend *backend_of(const struct scan *scan)
{
    return scan->engine == ENGINE_MEILISEARCH ? &scan_meilisearch : &scan_elasticsearch;
}

void scan_fit_page(struct scan *scan, size_t count)
{
    const size_t fitting = PAGE_BYTES * count / (scan->dialogue->reply.body.size + 1);
    scan->page_size = LARGER(SMALLER(fitting, MAX_PAGE), 1);
}

bool scan_shrink_page(struct scan *scan)
{
    if (scan->page_size == 1)
        return false;
    scan->page_size = LARGER(scan->page_size / 16, 1);
    return true;
}

bool scan_parse_reply(const struct scan *scan, const struct json_scan *how, struct error *error)
{
    struct json_fault fault;
    if (scan->dialogue->reply.too_large)
        return FAIL(error, "a document is too large to read");
    return dialogue_succeeded(scan->dialogue, error) &&
           (json_scan(scan->dialogue->reply.body, how, &fault) ||
            FAIL(error, "the engine's reply cannot be read: %s", fault.cause.text));
}

bool scan_check_count(const struct scan *scan, struct error *error)
{
    return scan->seen == scan->total ||
           FAIL(error, "the engine gave %" PRId64 " of %" PRId64 " documents", scan->seen,
                scan->total);
}

bool scan_open(struct scan *scan, struct error *error)
{
    struct buffer path = {0};
    buffer_append(&path, scan->engine == ENGINE_MEILISEARCH ? TEXT("/indexes/") : TEXT("/"));
    url_append_escaped(&path, text_of(scan->index));
    scan->path = arena_string(&scan->arena, buffer_text(&path));
    buffer_free(&path);
    scan->page_size = SCAN_FIRST_PAGE;
    return backend_of(scan)->open(scan, error) || FAIL_IN(error, "index %s", scan->index);
}

bool scan_read(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    return backend_of(scan)->read(scan, visitor, error) || FAIL_IN(error, "index %s", scan->index);
}

struct text scan_fetch(struct scan *scan, struct text id)
{
    return backend_of(scan)->fetch(scan, id);
}

void scan_close(struct scan *scan)
{
    arena_free(&scan->arena);
}
