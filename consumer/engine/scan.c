#include "engine/scan.h"

#include <inttypes.h>

#define FIRST_PAGE 10 /* Documents; enough to guess their size by. */
/* Far below the limit on a reply, since the next documents may be larger. */
#define PAGE_BYTES ((size_t)2 << 20)
#define MAX_PAGE 5000

void scan_fit_page(struct scan *scan, const struct engine_reply *reply, size_t count)
{
    const size_t fitting = PAGE_BYTES * count / (reply->body.size + 1);
    scan->page_size = LARGER(SMALLER(fitting, MAX_PAGE), 1);
}

bool scan_shrink_page(struct scan *scan)
{
    if (scan->page_size == 1)
        return false;
    scan->page_size = LARGER(scan->page_size / 16, 1);
    return true;
}

bool scan_check_count(const struct scan *scan, int64_t seen, struct error *error)
{
    return seen == scan->total ||
           FAIL(error, "the engine gave %" PRId64 " of %" PRId64 " documents", seen, scan->total);
}

bool scan_open(struct scan *scan, struct error *error)
{
    scan->page_size = FIRST_PAGE;
    scan->asks_for_vectors = true;
    return scan->client->engine->scan->open(scan, error) || FAIL_IN(error, "index %s", scan->index);
}

bool scan_read(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    return scan->client->engine->scan->read(scan, visitor, error) ||
           FAIL_IN(error, "index %s", scan->index);
}

struct text scan_foresee(const struct scan *scan, const struct operation *operation,
                         struct text stored, struct buffer *out)
{
    const struct scan_calls *calls = scan->client->engine->scan;
    if (calls->foresee == NULL)
        return operation->document;
    calls->foresee(scan, operation, stored, out);
    return buffer_text(out);
}
