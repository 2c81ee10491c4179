/* Documents by their ids: in one fetch from version 1.14 on, and before that with a GET each. */
#include "engine/meilisearch/listing.h"
#include "engine/meilisearch/parts.h"
#include "engine/scan.h"

#define GETS_AT_ONCE 16
#define IDS_A_FETCH 500

struct lookup {
    const char *index, *primary_key;
    bool asks_for_vectors;  /* An older release refuses the question. */
    size_t next;            /* The first key that has not been asked for. */
    size_t waiting;         /* How many GETs are in flight. */
    struct verdict failure; /* Once there is one, nothing more is asked. */
};

struct get {
    struct call *call;
    size_t position;
    bool asked_for_vectors;
};

static void report(struct call *call, size_t position, struct text document)
{
    struct buffer content = {0};
    if (call->job.with_vectors)
        document = vectors_omit_generated(&(struct scan){0}, document, &content);
    const struct stored stored = {.revision.exists = document.size > 0, .document = document};
    call_report(call, position, &stored);
    buffer_free(&content);
}

/* Whether a further request is to be sent. */
static bool goes_on(const struct call *call)
{
    struct lookup *lookup = call->state;
    const struct write_guard time = call->job.time;
    if (lookup->next == call->job.count || lookup->failure.kind != VERDICT_UNSET)
        return false;
    if (time.allows != NULL && !time.allows(time.context))
        lookup->failure = classify_as(VERDICT_UNSENT, "no time is left");
    return lookup->failure.kind == VERDICT_UNSET;
}

static void get_next(struct get *get);
static void send_get(struct get *get);

/* `failure` is unset if the document has been reported. */
static void end_get(struct get *get, struct verdict failure)
{
    struct call *call = get->call;
    struct lookup *lookup = call->state;
    lookup->waiting--;
    if (failure.kind != VERDICT_UNSET)
        call->verdicts[get->position] = lookup->failure = failure;
    if (goes_on(call))
        get_next(get);
    else if (lookup->waiting == 0)
        call_end_as(call, lookup->failure);
}

static void end_get_with(struct get *get, struct text document)
{
    report(get->call, get->position, document);
    end_get(get, (struct verdict){.kind = VERDICT_UNSET});
}

static void fail_get(struct get *get, const struct engine_reply *reply)
{
    if (engine_error_is(&reply->failure, NO_SUCH_DOCUMENT))
        end_get_with(get, TEXT(""));
    else
        end_get(get, call_classify_read(get->call, reply));
}

/* False if the reply is no listing, which ends the get. */
static bool read_listing(struct get *get, const struct engine_reply *reply, struct listing *listing)
{
    const struct lookup *lookup = get->call->state;
    struct error ignored;
    const bool good = listing_read(listing, reply, lookup->primary_key, &ignored);
    if (!good)
        fail_get(get, reply);
    return good;
}

static struct text wanted_id(const struct get *get)
{
    return get->call->job.operations[get->position]->id;
}

static void on_document_at_offset(void *context, const struct engine_reply *reply)
{
    struct get *get = context;
    struct listing listing;
    if (!read_listing(get, reply, &listing))
        return;
    const struct listed *found = listing_find(&listing, wanted_id(get));
    if (found != NULL)
        end_get_with(get, found->document);
    else
        end_get(get, classify_as(VERDICT_RETRY, "the document moved while it was looked up"));
}

static void on_all_ids(void *context, const struct engine_reply *reply)
{
    struct get *get = context;
    const struct lookup *lookup = get->call->state;
    struct listing listing;
    if (!read_listing(get, reply, &listing))
        return;
    const struct listed *found = listing_find(&listing, wanted_id(get));
    if (found == NULL) {
        end_get_with(get, TEXT(""));
        return;
    }
    struct engine_request request = request_fetch(lookup->index);
    buffer_format(&request.body, "{\"limit\":1,\"offset\":%td}", found - listing.results);
    client_send(get->call->sink->client, request, on_document_at_offset, get);
}

/* A document that no GET can reach is read by its offset, which a list of all ids gives. That list
 * is not paged, since pages can shift past a document. */
static void on_document(void *context, const struct engine_reply *reply)
{
    struct get *get = context;
    struct lookup *lookup = get->call->state;
    lookup->asks_for_vectors &= reply->status != 400;
    if (reply->status == 400 && get->asked_for_vectors)
        send_get(get);
    else if (reply->status == 200 && text_starts_with(reply->body, "{") && reply_is_json(reply))
        end_get_with(get, reply->body);
    else if (reply->status == OTHER_ROUTE)
        client_send(get->call->sink->client, request_all(lookup->index, lookup->primary_key),
                    on_all_ids, get);
    else
        fail_get(get, reply);
}

static void send_get(struct get *get)
{
    struct call *call = get->call;
    const struct lookup *lookup = call->state;
    get->asked_for_vectors = lookup->asks_for_vectors;
    struct engine_request request =
        request_document(lookup->index, arena_string(&call->arena, wanted_id(get)));
    buffer_append(&request.path, call->job.bare ? TEXT("?fields=_") : TEXT(""));
    buffer_append(&request.path, get->asked_for_vectors ? TEXT("?retrieveVectors=true") : TEXT(""));
    client_send(call->sink->client, request, on_document, get);
}

static void get_next(struct get *get)
{
    struct lookup *lookup = get->call->state;
    get->position = lookup->next++;
    lookup->waiting++;
    send_get(get);
}

static void get_each(struct call *call)
{
    const struct lookup *lookup = call->state;
    for (size_t i = 0; i < GETS_AT_ONCE && lookup->next < call->job.count; i++) {
        struct get *get = arena_alloc(&call->arena, 1, sizeof(*get));
        get->call = call;
        get_next(get);
    }
}

static size_t end_of_fetch(const struct call *call)
{
    return SMALLER(((const struct lookup *)call->state)->next + IDS_A_FETCH, call->job.count);
}

/* The results come in any order. False if a result has no id. */
static bool report_fetched(struct call *call, const struct listing *listing)
{
    struct lookup *lookup = call->state;
    bool good = listing->total == (int64_t)listing->count;
    for (size_t i = 0; i < listing->count; i++)
        good &= listing->results[i].id_type != JSON_ABSENT;
    for (const size_t end = end_of_fetch(call); good && lookup->next < end; lookup->next++) {
        const struct listed *found = listing_find(listing, call->job.operations[lookup->next]->id);
        report(call, lookup->next, found != NULL ? found->document : TEXT(""));
    }
    return good;
}

static void fetch_next(struct call *call);

/* A GET for each document gets round a fault, or names it. But a GET may take a document on a shard
 * that is away for a missing one. */
static void on_fetched(struct call *call, const struct engine_reply *reply)
{
    const struct lookup *lookup = call->state;
    struct listing listing;
    struct error error;
    const bool good = listing_read(&listing, reply, lookup->primary_key, &error);
    call->sink->is_older |= reply->status == 400;
    if (listing.lacks_shards)
        call_end_as(call, classify_as(VERDICT_RETRY, error.text));
    else if (!good || !report_fetched(call, &listing))
        get_each(call);
    else if (goes_on(call))
        fetch_next(call);
    else
        call_end_as(call, lookup->failure);
}

static void fetch_next(struct call *call)
{
    const struct lookup *lookup = call->state;
    struct engine_request request = request_fetch(lookup->index);
    struct buffer *body = &request.body;
    buffer_format(body, "{\"limit\":%d,\"ids\":", IDS_A_FETCH);
    tasks_encode_ids(call->job.operations + lookup->next, end_of_fetch(call) - lookup->next, body);
    if (call->job.bare)
        buffer_format(body, ",\"fields\":[%s]",
                      member_quote(text_of(lookup->primary_key), &call->arena));
    buffer_append(body, lookup->asks_for_vectors ? TEXT(",\"retrieveVectors\":true}") : TEXT("}"));
    call_send(call, request, on_fetched);
}

static void end_as_absent(struct call *call)
{
    for (size_t i = 0; i < call->job.count; i++)
        report(call, i, TEXT(""));
    call_end(call);
}

static void on_index(struct call *call, const struct engine_reply *reply)
{
    struct lookup *lookup = call->state;
    lookup->primary_key = choose_primary_key(call, reply);
    if (lookup->primary_key == NULL)
        call_end_as(call, call_classify_read(call, reply));
    else if (reply->status == 404 && engine_error_is(&reply->failure, NO_SUCH_INDEX))
        end_as_absent(call);
    else if (call->sink->is_older)
        get_each(call);
    else
        fetch_next(call);
}

void meilisearch_look_up(struct call *call)
{
    struct lookup *lookup = call->state = arena_alloc(&call->arena, 1, sizeof(*lookup));
    lookup->index = arena_string(&call->arena, call->job.operations[0]->index);
    lookup->asks_for_vectors = call->job.with_vectors;
    call_send(call, request_index(lookup->index), on_index);
}
