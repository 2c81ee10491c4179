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
    scan->reads_primaries = true;
    return scan->client->engine->scan->open(scan, error) || FAIL_IN(error, "index %s", scan->index);
}

static struct outline outline_makers(struct sync_client *client, const char *index)
{
    struct outline makers = {.arena = &client->arena};
    client->engine->scan->outline_makers(client, index, &makers);
    outline_sort(&makers);
    return makers;
}

void scan_keep_vectors(struct scan *scan, struct sync_client *client, const char *index)
{
    const struct outline own = outline_makers(scan->client, scan->index);
    if (own.count == 0)
        return;
    const struct outline other = outline_makers(client, index);
    struct strings *kept = &scan->kept_makers;
    kept->items = arena_alloc(own.arena, own.count, sizeof(*kept->items));
    for (const struct outline_entry *at = own.entries; at < own.entries + own.count; at++)
        if (text_is(text_of(outline_find(&other, at->place)), at->value))
            kept->items[kept->count++] = at->place;
        else
            LOG(scan->log, LOG_INFO, "vectors are not copied, since what made them has changed",
                FIELD_STRING("name", at->place));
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
