/* The ids that a query matches. The steps are: list the indexes, for a pattern; and for each, learn
 * its primary key, and fetch pages by offset. */
#include <inttypes.h>

#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/parts.h"

#define PAGE 10000

struct group {
    const struct member *fields;
    uint64_t sketch;
};

struct search {
    const char **indexes;
    size_t index_count; /* The last of those is being searched. */
    const char *primary_key;
    struct group *groups; /* The search's; or else the query's fields, as the only one. */
    size_t group_count;
    int64_t seen, total;
    int page_size;
};

static void search_next_index(struct call *call);
static void fetch_page(struct call *call);

static const char *current_index(const struct call *call)
{
    const struct search *search = call->state;
    return search->indexes[search->index_count - 1];
}

static void report(const struct call *call, struct text id, bool is_number, size_t group)
{
    const struct match match = {.index = text_of(current_index(call)),
                                .id = id,
                                .routing = TEXT(""),
                                .id_is_number = is_number,
                                .group = group};
    call->search.on_match(call->search.context, &match);
}

static void report_in_groups(const struct call *call, const struct listed *result)
{
    const struct search *search = call->state;
    const uint64_t sketch = search->group_count > 1 ? filter_sketch(result->document) : UINT64_MAX;
    for (size_t i = 0; i < search->group_count; i++)
        if ((search->groups[i].sketch & ~sketch) == 0 &&
            filter_accepts(search->groups[i].fields, result->document))
            report(call, result->id, result->id_type == JSON_NUMBER, i);
}

static bool report_page(struct call *call, const struct listing *page)
{
    struct search *search = call->state;
    for (const struct listed *at = page->results; at < page->results + page->count; at++) {
        if (at->id_type == JSON_ABSENT)
            return false;
        report_in_groups(call, at);
        search->seen++;
    }
    return page->count > 0 || search->seen >= page->total;
}

static void end_index(struct call *call)
{
    ((struct search *)call->state)->index_count--;
    search_next_index(call);
}

/* There is no snapshot. If the count has changed, the pages may have shifted past a document. */
static void on_page(struct call *call, const struct engine_reply *reply)
{
    struct search *search = call->state;
    struct listing listing;
    struct error error;
    const bool is_first = search->seen == 0;
    const bool good =
        listing_read(&listing, reply, search->primary_key, &error) && report_page(call, &listing);
    const bool shifted = !is_first && listing.total != search->total;
    search->total = listing.total;
    if (listing.lacks_shards)
        call_end_search(call, classify_as(VERDICT_RETRY, error.text));
    else if (!good && !engine_error_is(&reply->failure, NO_SUCH_INDEX))
        call_end_search(call, call_classify_read(call, reply));
    else if (shifted)
        call_end_search(call,
                        classify_as(VERDICT_RETRY, "the matches changed while they were read"));
    else if (search->seen >= search->total)
        end_index(call);
    else if (call->search.goes_on(call->search.context))
        fetch_page(call);
    else
        call_end_search(call, classify_as(VERDICT_UNFINISHED, ""));
}

static void on_reply(struct call *call, const struct engine_reply *reply)
{
    struct search *search = call->state;
    if (reply->too_large && search->page_size > 1) {
        search->page_size = LARGER(search->page_size / 16, 1);
        fetch_page(call);
    } else {
        on_page(call, reply);
    }
}

static void fetch_page(struct call *call)
{
    const struct search *search = call->state;
    struct engine_request request = request_fetch(current_index(call));
    buffer_format(&request.body, "{\"limit\":%d,\"offset\":%" PRId64, search->page_size,
                  search->seen);
    filter_encode(&call->search, search->primary_key, &request.body);
    buffer_append_byte(&request.body, '}');
    call_send(call, request, on_reply);
}

static void on_index(struct call *call, const struct engine_reply *reply)
{
    struct search *search = call->state;
    search->primary_key = choose_primary_key(call, reply);
    search->seen = 0;
    if (search->primary_key == NULL)
        call_end_search(call, call_classify_read(call, reply));
    else
        fetch_page(call);
}

/* A delete by id is reported for every index unseen: that costs no more than looking for the id. */
static void search_next_index(struct call *call)
{
    struct search *search = call->state;
    const struct operation *operation = call->search.operation;
    for (; operation->id.size > 0 && search->index_count > 0; search->index_count--)
        report(call, operation->id, false, 0);
    if (search->index_count == 0)
        call_end_search(call, classify_as(VERDICT_STORED, ""));
    else
        call_send(call, request_index(current_index(call)), on_index);
}

static void on_indexes(struct call *call, const struct engine_reply *reply)
{
    struct search *search = call->state;
    struct listing listing;
    struct error ignored;
    const bool good =
        listing_read(&listing, reply, "uid", &ignored) && listing.total == (int64_t)listing.count;
    search->indexes = (const char **)arena_alloc(&call->arena, listing.count + 1, sizeof(char *));
    for (size_t i = 0; i < listing.count; i++)
        if (text_matches(listing.results[i].id, call->search.operation->index))
            search->indexes[search->index_count++] =
                arena_string(&call->arena, listing.results[i].id);
    if (good)
        search_next_index(call);
    else
        call_end_search(call, call_classify_read(call, reply));
}

static void list_groups(struct call *call)
{
    struct search *search = call->state;
    const struct search_job *job = &call->search;
    search->group_count = LARGER(job->group_count, 1);
    search->groups = arena_alloc(&call->arena, search->group_count, sizeof(struct group));
    for (size_t i = 0; i < search->group_count; i++) {
        const struct text fields =
            job->group_count > 0 ? job->groups[i].fields : job->operation->query->fields;
        search->groups[i] = (struct group){.fields = members_list(&call->arena, fields),
                                           .sketch = filter_sketch(fields)};
    }
}

void meilisearch_search(struct call *call)
{
    if (call->search.operation->query->expired_at != 0) {
        meilisearch_sweep(call);
        return;
    }
    struct search *search = call->state = arena_alloc(&call->arena, 1, sizeof(*search));
    search->page_size = PAGE;
    list_groups(call);
    if (text_has(call->search.operation->index, '*')) {
        call_send(call, request_make("GET", "/indexes?limit=1000000"), on_indexes);
        return;
    }
    search->indexes = (const char **)arena_alloc(&call->arena, 1, sizeof(char *));
    search->indexes[search->index_count++] =
        arena_string(&call->arena, call->search.operation->index);
    call_send(call, request_index(current_index(call)), on_index);
}
