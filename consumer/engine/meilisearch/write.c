/* Meilisearch: one task a job, awaited until it ends. The steps are: learn the index's primary key;
 * for creates, which it lacks, learn which documents exist; enqueue; poll. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/json/scan.h"
#include "common/net/url.h"
#include "common/os/clock.h"
#include "engine/engine_error.h"
#include "engine/meilisearch/tasks.h"
#include "engine/sink_call.h"

#define SHORTEST_POLL (4 * MILLISECOND)
#define LONGEST_POLL (250 * MILLISECOND)
#define WARNING_INTERVAL (10 * SECOND)

struct progress {
    const char *primary_key;
    bool *exists; /* For each create. */
    size_t looked_up, existing;
    struct task task;
    int64_t enqueued_at, warn_at;
};

static const struct operation *first_operation(const struct call *call)
{
    return call->job.operations[0];
}

/* Index names and ids have been checked to need no escaping. */
static const char *index_path(struct call *call, const char *rest)
{
    const struct text index = first_operation(call)->index;
    return arena_format(&call->arena, "/indexes/%.*s%s", (int)index.size, index.data, rest);
}

static struct known_key *key_slot(const struct call *call)
{
    struct sink *sink = call->sink;
    return &sink->keys[text_hash(first_operation(call)->index, 0) % COUNT_OF(sink->keys)];
}

static void forget_key(struct known_key *slot)
{
    free(slot->index);
    free(slot->primary_key);
    *slot = (struct known_key){0};
}

/* After a failure the index may be a new one, with another key. */
static void finish(struct call *call, struct verdict verdict)
{
    if (verdict.kind == VERDICT_RETRY)
        forget_key(key_slot(call));
    call_finish_as(call, verdict);
}

static void poll_later(struct call *call)
{
    const struct progress *progress = call->state;
    const int64_t share = (clock_now() - progress->enqueued_at) / 8;
    const struct timeval delay = clock_timeval(LARGER(SHORTEST_POLL, SMALLER(share, LONGEST_POLL)));
    evtimer_add(call->timer, &delay);
}

static void on_polled(void *context, const struct http_reply *reply)
{
    struct call *call = context;
    struct progress *progress = call->state;
    struct arena arena = {0};
    struct verdict verdict;
    const enum task_news news =
        tasks_read_poll(&call->job, &progress->task, reply, &verdict, &arena);
    if (news == TASK_UNKNOWN && clock_now() >= progress->warn_at) {
        progress->warn_at = clock_now() + WARNING_INTERVAL;
        LOG(call->sink->log, LOG_WARN, "cannot see the task; still waiting",
            FIELD_NUMBER("task", progress->task.uid), FIELD_TEXT("error", verdict.error));
    }
    if (news == TASK_ENDED)
        finish(call, verdict);
    else
        poll_later(call);
    arena_free(&arena);
}

static void poll_task(evutil_socket_t socket, short what, void *context)
{
    struct call *call = context;
    const struct progress *progress = call->state;
    struct buffer path = {0};
    (void)socket, (void)what;
    buffer_format(&path, "/tasks/%" PRId64, progress->task.uid);
    client_get(call->sink->client, buffer_string(&path), on_polled, call);
    buffer_free(&path);
}

static void on_enqueued(void *context, const struct http_reply *reply)
{
    struct call *call = context;
    struct progress *progress = call->state;
    struct verdict verdict;
    if (!tasks_read_receipt(&call->job, reply, &progress->task, &verdict, &call->arena)) {
        finish(call, verdict);
        return;
    }
    progress->enqueued_at = clock_now();
    call->timer = memory_require(evtimer_new(call->sink->loop, poll_task, call));
    poll_later(call);
}

static void enqueue_deletes(struct call *call)
{
    struct buffer body = {0};
    tasks_encode_ids(&call->job, &body);
    call_write(call, (struct client_request){"POST", index_path(call, "/documents/delete-batch"),
                                             "application/json", &body, .done = on_enqueued});
}

static void enqueue_documents(struct call *call)
{
    const struct progress *progress = call->state;
    struct buffer body = {0}, path = {0};
    for (size_t i = 0; i < call->job.count; i++)
        if (!progress->exists[i])
            tasks_encode_document(call->job.operations[i], progress->primary_key, &body);
    buffer_append(&path, text_of(index_path(call, "/documents?primaryKey=")));
    url_append_escaped(&path, text_of(progress->primary_key));
    const char *method = first_operation(call)->kind == OPERATION_UPDATE ? "PUT" : "POST";
    call_write(call, (struct client_request){method, buffer_string(&path), "application/x-ndjson",
                                             &body, .done = on_enqueued});
    buffer_free(&path);
}

static void on_document(void *context, const struct http_reply *reply);

static void write_documents(struct call *call)
{
    const struct progress *progress = call->state;
    if (first_operation(call)->kind == OPERATION_CREATE && progress->looked_up < call->job.count) {
        const struct text id = call->job.operations[progress->looked_up]->id;
        const char *rest =
            arena_format(&call->arena, "/documents/%.*s?fields=_", (int)id.size, id.data);
        client_get(call->sink->client, index_path(call, rest), on_document, call);
    } else if (progress->existing == call->job.count) {
        finish(call, (struct verdict){VERDICT_STORED, TEXT("")});
    } else {
        enqueue_documents(call);
    }
}

static void fail_lookup(struct call *call, const struct complaint *complaint)
{
    finish(call, (struct verdict){VERDICT_RETRY, complaint_describe(complaint, &call->arena)});
}

static void on_document(void *context, const struct http_reply *reply)
{
    struct call *call = context;
    struct progress *progress = call->state;
    const struct complaint complaint = complaint_read(reply, &call->arena);
    const bool exists = reply->status == 200 && text_starts_with(reply->body, "{") &&
                        json_scan(reply->body, &(struct json_scan){0}, NULL);
    if (!exists && !complaint_is(&complaint, "document_not_found index_not_found")) {
        fail_lookup(call, &complaint);
        return;
    }
    progress->exists[progress->looked_up++] = exists;
    progress->existing += exists;
    write_documents(call);
}

/* An index that is missing, has no key yet, or may not be looked at gets the configured key. */
static void on_index(void *context, const struct http_reply *reply)
{
    struct call *call = context;
    struct progress *progress = call->state;
    if (reply->status != 200 && reply->status != 403 && reply->status != 404) {
        const struct complaint complaint = complaint_read(reply, &call->arena);
        fail_lookup(call, &complaint);
        return;
    }
    const struct text key = judge_member(reply->body, "primaryKey", &call->arena);
    progress->primary_key = key.size > 0 ? key.data : call->sink->settings->primary_key;
    if (key.size > 0 || reply->status == 403) {
        struct known_key *slot = key_slot(call);
        forget_key(slot);
        slot->index = memory_string(arena_string(&call->arena, first_operation(call)->index));
        slot->primary_key = memory_string(progress->primary_key);
    }
    write_documents(call);
}

static void write_task(struct call *call)
{
    struct progress *progress = call->state = arena_alloc(&call->arena, 1, sizeof(*progress));
    const struct known_key *known = key_slot(call);
    progress->exists = arena_alloc(&call->arena, call->job.count, sizeof(bool));
    if (first_operation(call)->kind == OPERATION_DELETE) {
        enqueue_deletes(call);
    } else if (text_is(first_operation(call)->index, known->index)) {
        progress->primary_key = arena_string(&call->arena, text_of(known->primary_key));
        write_documents(call);
    } else {
        client_get(call->sink->client, index_path(call, ""), on_index, call);
    }
}

const struct backend meilisearch_backend = {
    .uniform_jobs = true,
    .greeting_path = "/tasks?limit=1", /* Unlike /health, it tries the key. */
    .write = write_task,
};
