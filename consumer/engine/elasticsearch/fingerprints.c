/* Which documents have the fingerprints that their keys expect. Reading a stored field costs the
 * engine a third of a write, so a large lookup avoids that where it can:
 *
 * 1. An _mget without _source gives each document's latest write, refreshed or not. That settles
 *    the missing ones, and so all of a first load.
 * 2. A search for the expected fingerprints gives the write that stored each, from doc values. If
 *    that is the latest, the document has it still. A fingerprint covers the id, so no hit needs
 *    one.
 * 3. An _mget reads the field of the rest: the changed and the unrefreshed, or all of them if the
 *    field cannot be searched. */
#include <stdlib.h>

#include "common/json/write.h"
#include "engine/elasticsearch/parts.h"
#include "engine/elasticsearch/scroll.h"
#include "model/fingerprint.h"

/* For fewer keys, a further request costs more than it saves. */
#define FEWEST_KEYS 32
#define MOST_HITS 5000

struct key {
    int64_t fingerprint; /* First, for compare_fingerprints. */
    size_t position;
    struct revision revision;
    uint64_t index; /* A hash of the name of the index that has the document. */
    bool was_sought;
};

/* The keys of the request in flight come first. */
struct progress {
    struct key *keys; /* Those that have no verdict. */
    size_t count, sent;
    const struct operation **operations;
};

static const struct operation *operation_of(const struct call *call, const struct key *key)
{
    return call->job.operations[key->position];
}

static void forget_settled(struct call *call)
{
    struct progress *progress = call->state;
    size_t left = 0;
    for (size_t i = 0; i < progress->count; i++)
        if (call->verdicts[progress->keys[i].position].kind == VERDICT_UNSET)
            progress->keys[left++] = progress->keys[i];
    progress->count = left;
}

static void get_all(struct call *call, struct engine_request request, call_step_fn *next_step)
{
    struct progress *progress = call->state;
    for (size_t i = 0; i < progress->count; i++)
        progress->operations[i] = operation_of(call, &progress->keys[i]);
    lookup_encode(progress->operations, progress->count, &request.body);
    call_send(call, request, next_step);
}

/* Reports the documents that the reply settles. False if it has ended the call. */
static bool take_documents(struct call *call, const struct engine_reply *reply, bool has_fields)
{
    struct progress *progress = call->state;
    struct page page;
    if (!lookup_read(&page, reply, progress->operations, progress->count)) {
        call_end_as(call, call_classify_read(call, reply));
        return false;
    }
    for (size_t i = 0; i < page.count; i++) {
        const struct hit *hit = &page.hits[i];
        struct key *key = &progress->keys[i];
        key->revision = lookup_read_revision(hit);
        key->index = text_hash(hit->index.raw, 0);
        call->verdicts[key->position] = lookup_classify(call, hit);
        if (call->verdicts[key->position].kind != VERDICT_UNSET ||
            (key->revision.exists && !has_fields))
            continue;
        const int64_t found = fingerprint_read(hit->source.raw, call->job.fingerprint_field);
        call_report(call, key->position,
                    &(struct stored){.revision = key->revision, .fingerprint = found});
    }
    forget_settled(call);
    return true;
}

static void on_fields(struct call *call, const struct engine_reply *reply)
{
    if (take_documents(call, reply, true))
        call_end(call);
}

static void read_fields(struct call *call)
{
    if (((const struct progress *)call->state)->count == 0)
        call_end(call);
    else
        get_all(call,
                request_make("POST", "/_mget?_source_includes={}", call->job.fingerprint_field),
                on_fields);
}

static int compare_fingerprints(const void *a, const void *b)
{
    const int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* The shape is {"FIELD": [7]}. A keyword field has the number in quotes. */
static int64_t read_doc_value(struct text fields)
{
    int64_t value;
    text_cut(&fields, '[');
    fields = text_trim(fields);
    text_skip(&fields, "\"");
    struct text digits = text_cut(&fields, ']');
    return text_to_integer(text_trim(text_cut(&digits, '"')), &value) ? value : NO_FINGERPRINT;
}

static void take_hit(struct call *call, const struct hit *hit)
{
    const struct progress *progress = call->state;
    const int64_t found = read_doc_value(hit->fields.raw);
    const struct revision seen = lookup_read_revision(hit);
    const struct key *key =
        bsearch(&found, progress->keys, progress->sent, sizeof(*key), compare_fingerprints);
    if (key != NULL && seen.term > 0 && seen.term == key->revision.term &&
        seen.sequence == key->revision.sequence && text_hash(hit->index.raw, 0) == key->index &&
        call->verdicts[key->position].kind == VERDICT_UNSET)
        call_report(call, key->position,
                    &(struct stored){.revision = key->revision, .fingerprint = found});
}

static void search_next(struct call *call);

/* Each hit is a proof by itself, so a search that fails, or fails in part, does no harm. */
static void on_hits(struct call *call, const struct engine_reply *reply)
{
    struct page page;
    struct error ignored;
    const bool good = page_read(&page, reply, &ignored);
    for (size_t i = 0; good && i < page.count; i++)
        take_hit(call, &page.hits[i]);
    forget_settled(call);
    if (good)
        search_next(call);
    else
        read_fields(call);
}

/* Moves to the front some keys of one index that have not been sought. */
static void choose_keys(struct call *call)
{
    struct progress *progress = call->state;
    struct key *keys = progress->keys;
    progress->sent = 0;
    for (size_t i = 0; i < progress->count && progress->sent < MOST_HITS; i++) {
        struct key key = keys[i];
        if (key.was_sought || (progress->sent > 0 && key.index != keys[0].index))
            continue;
        key.was_sought = true;
        keys[i] = keys[progress->sent];
        keys[progress->sent++] = key;
    }
}

static struct engine_request request_hits(struct call *call)
{
    const struct progress *progress = call->state;
    const char *field = member_quote(text_of(call->job.fingerprint_field), &call->arena);
    struct engine_request request =
        request_make("POST", "/{}/_search",
                     arena_string(&call->arena, operation_of(call, progress->keys)->index));
    buffer_format(&request.body,
                  "{\"size\":%zu,\"track_total_hits\":false,"
                  "\"stored_fields\":\"_none_\",\"seq_no_primary_term\":true,"
                  "\"docvalue_fields\":[%s],\"query\":{\"terms\":{%s:[",
                  progress->sent, field, field);
    for (size_t i = 0; i < progress->sent; i++) {
        json_write_separator(&request.body);
        buffer_append_integer(&request.body, progress->keys[i].fingerprint);
    }
    buffer_append(&request.body, TEXT("]}}}"));
    return request;
}

static void search_next(struct call *call)
{
    struct progress *progress = call->state;
    do
        choose_keys(call);
    while (progress->sent > 0 && progress->sent < FEWEST_KEYS);
    if (progress->sent == 0) {
        read_fields(call);
        return;
    }
    qsort(progress->keys, progress->sent, sizeof(*progress->keys), compare_fingerprints);
    call_send(call, request_hits(call), on_hits);
}

static void on_revisions(struct call *call, const struct engine_reply *reply)
{
    if (take_documents(call, reply, false))
        search_next(call);
}

void fingerprints_look_up(struct call *call)
{
    const size_t count = call->job.count;
    struct progress *progress = call->state = arena_alloc(&call->arena, 1, sizeof(*progress));
    *progress = (struct progress){.keys = arena_alloc(&call->arena, count, sizeof(struct key)),
                                  .operations =
                                      arena_alloc(&call->arena, count, sizeof(struct operation *)),
                                  .count = count};
    for (size_t i = 0; i < count; i++)
        progress->keys[i] =
            (struct key){.fingerprint = call->job.operations[i]->fingerprint, .position = i};
    if (count < FEWEST_KEYS)
        read_fields(call);
    else
        get_all(call, request_make("POST", "/_mget?_source=false"), on_revisions);
}

/* The filter leaves nothing of an ordinary index. */
static void on_peculiarities(struct call *call, const struct engine_reply *reply)
{
    call_end_look(
        call, reply,
        (struct index_sight){.takes_copies = reply->ok && text_is(text_trim(reply->body), "{}")});
}

void fingerprints_ask_about_copies(struct call *call)
{
    call_send(call,
              request_make("GET",
                           "/{}?filter_path=**.index.final_pipeline,**.mappings._source,"
                           "**.index.mapping.source,**.index.derived_source",
                           call->creation.index),
              on_peculiarities);
}
