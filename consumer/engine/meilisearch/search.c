/* The ids that a query matches. The steps are: list the indexes, for a pattern; and for each, learn
 * its primary key, and fetch pages by offset. */
#include <inttypes.h>

#include "engine/meilisearch/filter.h"
#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/parts.h"

#define PAGE 10000

struct search {
    struct text *indexes;
    size_t index_count; /* The last of them is being searched. */
    const char *primary_key;
    int64_t seen, total;
};

static void search_next_index(struct read_call *call);
static void fetch_page(struct read_call *call);

static const char *index_path(struct read_call *call, const char *rest)
{
    const struct search *search = call->state;
    const struct text index = search->indexes[search->index_count - 1];
    return arena_format(&call->arena, "/indexes/%.*s%s", (int)index.size, index.data, rest);
}

static void report(const struct read_call *call, struct text id, bool is_number)
{
    const struct search *search = call->state;
    call->search.on_match(call->search.context,
                          &(struct match){search->indexes[search->index_count - 1], id, TEXT(""),
                                          .id_is_number = is_number});
}

static bool report_page(struct read_call *call, const struct listing *listing)
{
    struct search *search = call->state;
    struct buffer scratch = {0};
    bool good = listing_count(listing) > 0 || search->seen >= listing->total;
    for (size_t i = 0; good && i < listing_count(listing); i++, search->seen++) {
        const struct json_value id = keys_find_id(listing_at(listing, i), search->primary_key);
        good = id.type != JSON_ABSENT;
        if (good && query_filter_accepts(call->search.operation->query, listing_at(listing, i)))
            report(call, json_text(id, &scratch), id.type == JSON_NUMBER);
    }
    buffer_free(&scratch);
    return good;
}

static void end_index(struct read_call *call)
{
    ((struct search *)call->state)->index_count--;
    search_next_index(call);
}

/* There is no snapshot. If the count has changed, the pages may have shifted past a document. */
static void on_page(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    struct search *search = call->state;
    struct listing listing = {0};
    const bool is_first = search->seen == 0;
    const bool good =
        reply->status == 200 && listing_read(&listing, reply->body) && report_page(call, &listing);
    const bool shifted = !is_first && listing.total != search->total &&
                         call->search.operation->query->expired_at == 0;
    buffer_free(&listing.results);
    search->total = listing.total;
    const struct engine_error failure = engine_error_read(reply, &call->arena);
    if (!good && !engine_error_is(&failure, "index_not_found"))
        read_call_end_search(call, read_call_classify(call, reply));
    else if (shifted)
        read_call_end_search(
            call, (struct verdict){VERDICT_RETRY,
                                   .error = TEXT("the matches changed while they were read")});
    else if (search->seen >= search->total)
        end_index(call);
    else if (read_call_goes_on(call))
        fetch_page(call);
}

static void fetch_page(struct read_call *call)
{
    const struct search *search = call->state;
    struct buffer body = {0};
    buffer_format(&body, "{\"limit\":%d,\"offset\":%" PRId64, PAGE, search->seen);
    query_filter_encode(call->search.operation->query, search->primary_key, &body);
    buffer_append_byte(&body, '}');
    read_call_post(call, index_path(call, "/documents/fetch"), &body, on_page);
}

static void on_index(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    struct search *search = call->state;
    search->primary_key = keys_read_reply(reply, call->sink->settings, &call->arena);
    search->seen = 0;
    if (search->primary_key == NULL)
        read_call_end_search(call, read_call_classify(call, reply));
    else
        fetch_page(call);
}

/* Deleting an id where it is not costs no more than looking for it. */
static void search_next_index(struct read_call *call)
{
    struct search *search = call->state;
    const struct operation *operation = call->search.operation;
    for (; operation->id.size > 0 && search->index_count > 0; search->index_count--)
        report(call, operation->id, false);
    if (search->index_count == 0)
        read_call_end_search(call, (struct verdict){VERDICT_STORED, .error = TEXT("")});
    else
        client_get(call->sink->client, index_path(call, ""), on_index, call);
}

static void on_indexes(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    struct search *search = call->state;
    struct listing listing = {0};
    const bool good = reply->status == 200 && listing_read(&listing, reply->body) &&
                      listing.total == (int64_t)listing_count(&listing);
    search->indexes = arena_alloc(&call->arena, listing_count(&listing) + 1, sizeof(struct text));
    for (size_t i = 0; good && i < listing_count(&listing); i++) {
        const struct text name = reply_member(listing_at(&listing, i), "uid", &call->arena);
        if (text_matches(name, call->search.operation->index))
            search->indexes[search->index_count++] = name;
    }
    buffer_free(&listing.results);
    if (good)
        search_next_index(call);
    else
        read_call_end_search(call, read_call_classify(call, reply));
}

void meilisearch_search(struct read_call *call)
{
    struct search *search = call->state = arena_alloc(&call->arena, 1, sizeof(*search));
    if (text_has(call->search.operation->index, '*')) {
        client_get(call->sink->client, "/indexes?limit=1000000", on_indexes, call);
        return;
    }
    search->indexes = arena_alloc(&call->arena, 1, sizeof(struct text));
    search->indexes[search->index_count++] = call->search.operation->index;
    client_get(call->sink->client, index_path(call, ""), on_index, call);
}
