/* Documents by their ids: in one fetch from version 1.14 on, and before that many at a time. */
#include <stdlib.h>

#include "common/json/write.h"
#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/parts.h"

#define GETS_AT_ONCE 16
#define IDS_A_FETCH 500

struct lookup {
    const char *primary_key;
    size_t next, waiting;
    struct verdict failure; /* Once there is one, nothing more is asked. */
};

struct get {
    struct read_call *call;
    size_t position;
};

/* Index names and ids have been checked to need no escaping. */
static void append_index_path(const struct read_call *call, struct buffer *path)
{
    buffer_append(path, TEXT("/indexes/"));
    buffer_append(path, call->lookup.operations[0]->index);
}

static void report(struct read_call *call, size_t position, struct text document)
{
    const struct stored stored = {.revision.exists = document.size > 0, .document = document};
    read_call_report(call, position, &stored, (struct verdict){0});
}

static void on_document(void *context, const struct http_reply *reply);

static void get_next(struct get *get)
{
    struct read_call *call = get->call;
    struct lookup *lookup = call->state;
    struct buffer path = {0};
    get->position = lookup->next++;
    lookup->waiting++;
    append_index_path(call, &path);
    buffer_append(&path, TEXT("/documents/"));
    buffer_append(&path, call->lookup.operations[get->position]->id);
    buffer_append(&path, call->lookup.bare ? TEXT("?fields=_") : TEXT(""));
    client_get(call->sink->client, buffer_string(&path), on_document, get);
    buffer_free(&path);
}

static bool says_absent(const struct http_reply *reply)
{
    const struct text code = json_member(reply->body, "code").raw;
    return json_says(code, TEXT("document_not_found")) || json_says(code, TEXT("index_not_found"));
}

static void on_document(void *context, const struct http_reply *reply)
{
    struct get *get = context;
    struct read_call *call = get->call;
    struct lookup *lookup = call->state;
    lookup->waiting--;
    if (reply->status == 200 && text_starts_with(reply->body, "{") &&
        json_scan(reply->body, &(struct json_scan){0}, NULL)) {
        report(call, get->position, reply->body);
    } else if (says_absent(reply)) {
        report(call, get->position, TEXT(""));
    } else {
        lookup->failure = read_call_classify(call, reply);
        read_call_report(call, get->position, NULL, lookup->failure);
    }
    if (lookup->next < call->lookup.count && lookup->failure.kind == VERDICT_UNSET)
        get_next(get);
    else if (lookup->waiting == 0)
        read_call_end_lookup(call, lookup->failure);
}

static void get_each(struct read_call *call)
{
    const struct lookup *lookup = call->state;
    for (size_t i = 0; i < GETS_AT_ONCE && lookup->next < call->lookup.count; i++) {
        struct get *get = arena_alloc(&call->arena, 1, sizeof(*get));
        get->call = call;
        get_next(get);
    }
}

static size_t end_of_fetch(const struct read_call *call)
{
    return SMALLER(((const struct lookup *)call->state)->next + IDS_A_FETCH, call->lookup.count);
}

/* The results come in any order. False if one has no id. */
static bool report_fetched(struct read_call *call, const struct listing *listing)
{
    struct lookup *lookup = call->state;
    const size_t count = listing_count(listing);
    struct json_value *ids = memory_zeroed(count + 1, sizeof(*ids));
    bool good = listing->total == (int64_t)count;
    for (size_t i = 0; good && i < count; i++) {
        ids[i] = keys_find_id(listing_at(listing, i), lookup->primary_key);
        good = ids[i].type != JSON_ABSENT;
    }
    for (const size_t end = end_of_fetch(call); good && lookup->next < end; lookup->next++) {
        const struct text id = call->lookup.operations[lookup->next]->id;
        size_t i = 0;
        while (i < count && !json_says(ids[i].raw, id) && !text_equal(ids[i].raw, id))
            i++;
        report(call, lookup->next, i < count ? listing_at(listing, i) : TEXT(""));
    }
    free(ids);
    return good;
}

static void fetch_next(struct read_call *call);

/* Whatever went wrong, asking for each will get round it, or name it. */
static void on_fetched(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    struct listing listing = {0};
    const bool good = reply->status == 200 && listing_read(&listing, reply->body) &&
                      report_fetched(call, &listing);
    buffer_free(&listing.results);
    call->sink->is_older |= reply->status == 400;
    if (!good)
        get_each(call);
    else if (((const struct lookup *)call->state)->next < call->lookup.count)
        fetch_next(call);
    else
        read_call_end_lookup(call, (struct verdict){0});
}

static void fetch_next(struct read_call *call)
{
    const struct lookup *lookup = call->state;
    struct buffer path = {0}, body = {0};
    buffer_format(&body, "{\"limit\":%d,\"ids\":[", IDS_A_FETCH);
    for (size_t i = lookup->next; i < end_of_fetch(call); i++) {
        json_write_separator(&body);
        json_write_string(&body, call->lookup.operations[i]->id);
    }
    buffer_append_byte(&body, ']');
    if (call->lookup.bare) {
        buffer_append(&body, TEXT(",\"fields\":["));
        json_write_string(&body, text_of(lookup->primary_key));
        buffer_append_byte(&body, ']');
    }
    buffer_append_byte(&body, '}');
    append_index_path(call, &path);
    buffer_append(&path, TEXT("/documents/fetch"));
    read_call_post(call, buffer_string(&path), &body, on_fetched);
    buffer_free(&path);
}

static void on_index(void *context, const struct http_reply *reply)
{
    struct read_call *call = context;
    struct lookup *lookup = call->state;
    lookup->primary_key = keys_read_reply(reply, call->sink->settings, &call->arena);
    if (lookup->primary_key == NULL)
        read_call_end_lookup(call, read_call_classify(call, reply));
    else if (reply->status == 404 && says_absent(reply))
        read_call_end_lookup(call, (struct verdict){0});
    else if (call->sink->is_older)
        get_each(call);
    else
        fetch_next(call);
}

void meilisearch_look_up(struct read_call *call)
{
    struct buffer path = {0};
    call->state = arena_alloc(&call->arena, 1, sizeof(struct lookup));
    append_index_path(call, &path);
    client_get(call->sink->client, buffer_string(&path), on_index, call);
    buffer_free(&path);
}
