/* A scroll, the one way to read a snapshot that all versions share. No request has a filter_path:
 * to apply it the engine rewrites each document, and rounds its numbers. */
#include <inttypes.h>

#include "common/json/write.h"
#include "engine/scan_backend.h"

#define SEARCH "/_search?allow_no_indices=false&allow_partial_search_results=false"
#define KEEP_ALIVE "5m"

struct hit {
    struct json_value id, source;
};

/* Its texts point into the reply. */
struct page {
    struct json_value scroll_id;
    bool timed_out;
    int64_t shards, successful, failed, total;
    struct hit hit;     /* The one being read. */
    struct buffer hits; /* Of struct hit. */
};

static size_t count_hits(const struct page *page)
{
    return page->hits.size / sizeof(struct hit);
}

static struct hit hit_at(const struct page *page, size_t index)
{
    return ((const struct hit *)(const void *)page->hits.data)[index];
}

static bool is_at(const struct json_step *path, size_t step, const char *key)
{
    return json_says(path[step].key, text_of(key));
}

static void read_hits(struct page *page, const struct json_step *path, size_t depth,
                      struct json_value value)
{
    if (depth == 3 && is_at(path, 1, "total") && is_at(path, 2, "value")) {
        text_to_integer(value.raw, &page->total);
    } else if (depth == 3 && is_at(path, 1, "hits")) {
        buffer_append_item(&page->hits, &page->hit, sizeof(page->hit));
        page->hit = (struct hit){0};
    } else if (depth == 4 && is_at(path, 3, "_id")) {
        page->hit.id = value;
    } else if (depth == 4 && is_at(path, 3, "_source")) {
        page->hit.source = value;
    }
}

static void read_value(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct page *page = context;
    const bool of_shards = depth == 2 && is_at(path, 0, "_shards");
    if (depth > 2 && is_at(path, 0, "hits"))
        read_hits(page, path, depth, value);
    else if (depth == 1 && is_at(path, 0, "_scroll_id"))
        page->scroll_id = value;
    else if (depth == 1 && is_at(path, 0, "timed_out"))
        page->timed_out = text_is(value.raw, "true");
    else if (of_shards && is_at(path, 1, "total"))
        text_to_integer(value.raw, &page->shards);
    else if (of_shards && is_at(path, 1, "successful"))
        text_to_integer(value.raw, &page->successful);
    else if (of_shards && is_at(path, 1, "failed"))
        text_to_integer(value.raw, &page->failed);
}

/* Of the last reply. The caller frees `hits`, which may be in use from an earlier page. */
static bool read_page(const struct scan *scan, struct page *page, struct error *error)
{
    *page = (struct page){.total = -1, .hits = page->hits};
    page->hits.size = 0;
    if (!scan_parse_reply(scan, &(struct json_scan){read_value, page, .depth = 4}, error))
        return false;
    if (page->timed_out)
        return FAIL(error, "the search timed out");
    if (page->failed > 0 || page->successful < page->shards)
        return FAIL(error, "%" PRId64 " of %" PRId64 " shards failed",
                    LARGER(page->failed, page->shards - page->successful), page->shards);
    return page->total >= 0 || FAIL(error, "the reply has no count of documents");
}

/* For a reply over the limit, and for an index with a low max_result_window. */
static bool wants_smaller_page(const struct scan *scan)
{
    const struct http_reply *reply = &scan->dialogue->reply;
    return reply->too_large ||
           (reply->status == 400 && text_contains(reply->body, TEXT("max_result_window")));
}

static void search(struct scan *scan, const char *parameters)
{
    dialogue_insist(
        scan->dialogue, "POST",
        arena_format(&scan->arena, "%s" SEARCH "%s", scan->path, parameters),
        text_of(arena_format(&scan->arena,
                             "{\"size\":%zu,\"sort\":[\"_doc\"],\"track_total_hits\":true}",
                             scan->page_size)));
}

static bool refresh(struct scan *scan, struct error *error)
{
    dialogue_insist(scan->dialogue, "POST", arena_format(&scan->arena, "%s/_refresh", scan->path),
                    TEXT(""));
    if (!dialogue_succeeded(scan->dialogue, error))
        return false;
    const struct text shards = json_member(scan->dialogue->reply.body, "_shards").raw;
    return text_is(json_member(shards, "failed").raw, "0") || FAIL(error, "a shard failed");
}

static bool open_index(struct scan *scan, struct error *error)
{
    struct error refusal;
    const bool refreshed = refresh(scan, &refusal);
    if (scan->dialogue->reply.status == 0)
        return FAIL(error, "%s", refusal.text);
    do
        search(scan, "");
    while (wants_smaller_page(scan) && scan_shrink_page(scan));

    struct page sample = {0};
    const bool good = read_page(scan, &sample, error);
    scan->total = sample.total;
    scan_fit_page(scan, count_hits(&sample));
    buffer_free(&sample.hits);
    if (good && !refreshed)
        LOG(scan->log, LOG_WARN, "not refreshed, so the latest writes may be unseen",
            FIELD_STRING("index", scan->index), FIELD_STRING("error", refusal.text));
    return good;
}

static bool visit_page(struct scan *scan, const struct page *page,
                       const struct scan_visitor *visitor, struct error *error)
{
    struct buffer scratch = {0};
    bool good = true;
    for (size_t i = 0; good && i < count_hits(page); i++, scan->seen++) {
        const struct hit hit = hit_at(page, i);
        if (hit.id.type != JSON_STRING || hit.source.type != JSON_OBJECT)
            good = FAIL(error, "a document came without its _id or _source; is _source disabled?");
        else
            good = visitor->visit(visitor->context, json_text(hit.id, &scratch), hit.source.raw,
                                  error);
    }
    buffer_free(&scratch);
    return good;
}

static void ask_of_scroll(struct scan *scan, const char *method, const struct buffer *id,
                          const char *more)
{
    struct buffer body = {0};
    buffer_append_byte(&body, '{');
    json_write_raw_member(&body, "scroll_id", buffer_text(id));
    buffer_format(&body, "%s}", more);
    /* One try: if the reply was lost, a second would pass over its page. */
    dialogue_ask(scan->dialogue, method, "/_search/scroll", buffer_text(&body));
    buffer_free(&body);
}

/* Leaves in `id` the scroll's latest id, quoted. */
static bool scroll(struct scan *scan, const struct scan_visitor *visitor, struct buffer *id,
                   struct error *error)
{
    struct page page = {0};
    bool good;
    scan->seen = 0;
    for (search(scan, "&scroll=" KEEP_ALIVE);;
         ask_of_scroll(scan, "POST", id, ",\"scroll\":\"" KEEP_ALIVE "\"")) {
        good = read_page(scan, &page, error);
        if (page.scroll_id.type == JSON_STRING) {
            id->size = 0;
            buffer_append(id, page.scroll_id.raw);
        }
        if (scan->seen == 0)
            scan->total = page.total;
        good = good && visit_page(scan, &page, visitor, error);
        if (!good || count_hits(&page) == 0 || scan->seen >= scan->total)
            break;
    }
    buffer_free(&page.hits);
    return good && scan_check_count(scan, error);
}

/* A scroll keeps the size of page that it began with, so it can only shrink by beginning again. */
static bool read_index(struct scan *scan, const struct scan_visitor *visitor, struct error *error)
{
    for (;;) {
        struct buffer id = {0};
        const bool good = scroll(scan, visitor, &id, error);
        const bool again = !good && wants_smaller_page(scan) && scan_shrink_page(scan);
        if (id.size > 0)
            ask_of_scroll(scan, "DELETE", &id, "");
        buffer_free(&id);
        if (!again)
            return good;
        LOG(scan->log, LOG_INFO, "reading again, in smaller pages",
            FIELD_STRING("index", scan->index), FIELD_NUMBER("documents", scan->page_size));
        visitor->restart(visitor->context);
    }
}

/* A search, since a GET knows neither an alias over several indexes nor a document's routing. */
static struct text fetch(struct scan *scan, struct text id)
{
    struct buffer path = {0}, body = {0};
    buffer_format(&path, "%s" SEARCH, scan->path);
    buffer_append(&body, TEXT("{\"size\":1,\"query\":{\"ids\":{\"values\":["));
    json_write_string(&body, id);
    buffer_append(&body, TEXT("]}}}"));
    dialogue_ask(scan->dialogue, "POST", buffer_string(&path), buffer_text(&body));
    buffer_free(&path);
    buffer_free(&body);

    struct page page = {0};
    struct error ignored;
    const bool found = read_page(scan, &page, &ignored) && page.total == 1 &&
                       count_hits(&page) == 1 && hit_at(&page, 0).source.type == JSON_OBJECT;
    const struct text document = found ? hit_at(&page, 0).source.raw : TEXT("");
    buffer_free(&page.hits);
    return document;
}

const struct scan_backend scan_elasticsearch = {open_index, read_index, fetch};
