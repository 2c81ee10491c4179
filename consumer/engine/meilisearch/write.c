/* One task a job, awaited until it ends. The steps are: learn the index's primary key; enqueue;
 * poll; after deletes, see what ran with them. */
#include <stdlib.h>

#include "common/json/scan.h"
#include "common/net/url.h"
#include "common/os/clock.h"
#include "engine/meilisearch/parts.h"
#include "engine/meilisearch/poller.h"

#define WARNING_INTERVAL (10 * SECOND)
#define KNOWN_KEYS 2048

/* The sink's state is an array of these, by the hash of the index; a collision evicts. */
struct known_key {
    char *index, *primary_key;
};

/* A call's state. */
struct progress {
    const char *primary_key;
    struct task_poller poller;
    int64_t warn_at;
    int64_t deleted;
    struct text started_at;
};

static const struct operation *first_operation(const struct write_call *call)
{
    return call->job.operations[0];
}

/* Index names and ids have been checked to need no escaping. */
static const char *index_path(struct write_call *call, const char *rest)
{
    const struct text index = first_operation(call)->index;
    return arena_format(&call->arena, "/indexes/%.*s%s", (int)index.size, index.data, rest);
}

static struct known_key *key_slot(const struct write_call *call)
{
    struct sink *sink = call->sink;
    if (sink->state == NULL)
        sink->state = memory_zeroed(KNOWN_KEYS, sizeof(struct known_key));
    return (struct known_key *)sink->state +
           text_hash(first_operation(call)->index, 0) % KNOWN_KEYS;
}

static void forget_key(struct known_key *slot)
{
    free(slot->index);
    free(slot->primary_key);
    *slot = (struct known_key){0};
}

/* After a failure the index may be a new one, with another key. */
static void finish(struct write_call *call, struct verdict verdict)
{
    if (verdict_is_retry(verdict.kind))
        forget_key(key_slot(call));
    write_call_finish_as(call, verdict);
}

/* The engine says how many documents it deleted, but not which. */
static void finish_deleted(struct write_call *call, int64_t deleted)
{
    for (size_t i = 0; i < call->job.count; i++)
        call->verdicts[i] = (struct verdict){
            VERDICT_STORED, TEXT(""), .drop = (int64_t)i >= deleted ? DROP_MISSING : DROP_NONE};
    write_call_finish(call);
}

static void finish_failed(struct write_call *call, const struct task_news *news)
{
    const struct verdict verdict = tasks_classify_end(&call->job, news, &call->arena);
    if (verdict.kind != VERDICT_UNCLEAR) {
        finish(call, verdict);
        return;
    }
    for (size_t i = 0; i < call->job.count; i++)
        call->verdicts[i] = verdict;
    tasks_name_culprit(&call->job, news, call->verdicts);
    write_call_finish(call);
}

static void finish_unanswered(struct write_call *call, const struct http_reply *reply)
{
    const struct engine_error failure = engine_error_read(reply, &call->arena);
    call->retry_after = reply->retry_after;
    finish(call,
           (struct verdict){VERDICT_RETRY, .error = engine_error_describe(&failure, &call->arena)});
}

static void on_additions(void *context, const struct http_reply *reply)
{
    struct write_call *call = context;
    const struct progress *progress = call->state;
    const struct json_value additions = json_member(reply->body, "results");
    if (reply->status != 200 || additions.type != JSON_ARRAY)
        finish_unanswered(call, reply);
    else if (tasks_may_have_skipped(additions.raw, progress->started_at))
        finish(call, (struct verdict){VERDICT_RETRY,
                                      .error = TEXT("the engine may have skipped these deletes, as "
                                                    "it ran them with a task that added nothing")});
    else
        finish_deleted(call, progress->deleted);
}

/* The list begins with the newest, so with those that ran with this task. */
static void list_additions(struct write_call *call, const struct task_news *news)
{
    struct progress *progress = call->state;
    struct buffer path = {0};
    progress->deleted = news->deleted;
    progress->started_at = text_of(arena_string(&call->arena, news->started_at));
    buffer_append(&path, TEXT("/tasks?types=documentAdditionOrUpdate&indexUids="));
    buffer_append(&path, first_operation(call)->index);
    buffer_append(&path, TEXT("&afterStartedAt="));
    url_append_escaped(&path, progress->poller.task.enqueued_at);
    buffer_append(&path, TEXT("&beforeStartedAt="));
    url_append_escaped(&path, news->finished_at);
    client_get(call->sink->client, buffer_string(&path), on_additions, call);
    buffer_free(&path);
}

static bool on_news(void *context, const struct task_news *news)
{
    struct write_call *call = context;
    struct progress *progress = call->state;
    struct error error;
    if (news->state == TASK_SUCCEEDED) {
        if (first_operation(call)->kind == OPERATION_DELETE)
            list_additions(call, news);
        else
            finish(call, tasks_classify_end(&call->job, news, &call->arena));
        return false;
    }
    if (news->state > TASK_SUCCEEDED) {
        finish_failed(call, news);
        return false;
    }
    if (news->state == TASK_UNSEEN && clock_now() >= progress->warn_at) {
        progress->warn_at = clock_now() + WARNING_INTERVAL;
        engine_error_tell(&news->failure, &error);
        LOG(call->sink->log, LOG_WARN, "cannot see the task; still waiting",
            FIELD_NUMBER("task", progress->poller.task.uid), FIELD_STRING("error", error.text));
    }
    return true;
}

static void on_enqueued(void *context, const struct http_reply *reply)
{
    struct write_call *call = context;
    struct task_poller *poller = &((struct progress *)call->state)->poller;
    *poller = (struct task_poller){call->sink->client, .on_news = on_news, call};
    if (tasks_read_receipt(reply, &poller->task, &call->arena))
        task_poller_start(poller, call->sink->loop);
    else
        finish(call, tasks_classify_reply(&call->job, reply, &call->arena));
}

static void enqueue_deletes(struct write_call *call)
{
    struct buffer body = {0};
    tasks_encode_ids(&call->job, &body);
    write_call_send(call,
                    (struct client_request){"POST", index_path(call, "/documents/delete-batch"),
                                            "application/json", &body, .done = on_enqueued});
}

static void enqueue_documents(struct write_call *call)
{
    const struct progress *progress = call->state;
    struct buffer body = {0}, path = {0};
    sink_job_reserve(&call->job, &body);
    for (size_t i = 0; i < call->job.count; i++)
        tasks_encode_document(call->job.operations[i], progress->primary_key, &body);
    buffer_append(&path, text_of(index_path(call, "/documents?primaryKey=")));
    url_append_escaped(&path, text_of(progress->primary_key));
    const char *method = first_operation(call)->kind == OPERATION_UPDATE ? "PUT" : "POST";
    write_call_send(call,
                    (struct client_request){method, buffer_string(&path), "application/x-ndjson",
                                            &body, .done = on_enqueued});
    buffer_free(&path);
}

static void on_index(void *context, const struct http_reply *reply)
{
    struct write_call *call = context;
    struct progress *progress = call->state;
    progress->primary_key = keys_read_reply(reply, call->sink->settings, &call->arena);
    if (progress->primary_key == NULL) {
        finish_unanswered(call, reply);
        return;
    }
    if (json_member(reply->body, "primaryKey").type == JSON_STRING || reply->status == 403) {
        struct known_key *slot = key_slot(call);
        forget_key(slot);
        slot->index = memory_string(arena_string(&call->arena, first_operation(call)->index));
        slot->primary_key = memory_string(progress->primary_key);
    }
    enqueue_documents(call);
}

static void write_task(struct write_call *call)
{
    struct progress *progress = call->state = arena_alloc(&call->arena, 1, sizeof(*progress));
    const struct known_key *known = key_slot(call);
    if (first_operation(call)->kind == OPERATION_DELETE) {
        enqueue_deletes(call);
    } else if (text_is(first_operation(call)->index, known->index)) {
        progress->primary_key = arena_string(&call->arena, text_of(known->primary_key));
        enqueue_documents(call);
    } else {
        client_get(call->sink->client, index_path(call, ""), on_index, call);
    }
}

static void free_progress(void *progress)
{
    task_poller_free(&((struct progress *)progress)->poller);
}

static void free_keys(void *keys)
{
    for (size_t i = 0; i < KNOWN_KEYS; i++)
        forget_key((struct known_key *)keys + i);
    free(keys);
}

const struct write_calls meilisearch_write = {PING_PATH, .start = write_task, free_progress,
                                              free_keys};
