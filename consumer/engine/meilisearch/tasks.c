#include "engine/meilisearch/tasks.h"

#include "common/json/write.h"
#include "engine/meilisearch/requests.h"

#define SERVER_FAULTS "no_space_left_on_device io_error too_many_open_files"
#define INDEX_FAULTS                                                                               \
    NO_SUCH_INDEX " index_primary_key_already_exists database_size_limit_reached invalid_api_key"

/* Meilisearch takes only integers of 64 bits, written plainly, as ids. */
static bool is_id(struct json_value value, struct text id)
{
    int64_t number;
    if (value.type == JSON_NUMBER)
        return text_equal(value.raw, id) && text_to_integer(id, &number) && !text_is(id, "-0");
    return json_says(value.raw, id);
}

static void write_with_id(const struct operation *operation, const char *primary_key,
                          struct json_value nested, struct buffer *out)
{
    const struct text document = operation->document;
    if (nested.type != JSON_ABSENT) {
        const size_t at = (size_t)(nested.raw.data - document.data);
        buffer_append(out, text_first(document, at));
        json_write_string(out, operation->id);
        buffer_append(out, text_after(document, at + nested.raw.size));
        return;
    }
    buffer_append_byte(out, '{');
    if (operation->id_is_number)
        json_write_raw_member(out, primary_key, operation->id);
    else
        json_write_string_member(out, primary_key, operation->id);
    members_copy_except(out, document, primary_key);
    buffer_append_byte(out, '}');
}

void tasks_encode_document(const struct operation *operation, const char *primary_key,
                           struct buffer *body)
{
    struct json_value nested = {0};
    /* Dots in a primary key also lead into objects, and a document must not have the key twice. */
    if (strchr(primary_key, '.') != NULL)
        nested = member_along(operation->document, primary_key, '.');
    if (is_id(nested.type != JSON_ABSENT ? nested : json_member(operation->document, primary_key),
              operation->id)) {
        json_write_one_line(body, operation->document);
    } else {
        struct buffer edited = {0};
        write_with_id(operation, primary_key, nested, &edited);
        json_write_one_line(body, buffer_text(&edited));
        buffer_free(&edited);
    }
    buffer_append_byte(body, '\n');
}

void tasks_encode_ids(const struct operation *const *operations, size_t count, struct buffer *body)
{
    buffer_append_byte(body, '[');
    for (size_t i = 0; i < count; i++) {
        json_write_separator(body);
        json_write_string(body, operations[i]->id);
    }
    buffer_append_byte(body, ']');
}

struct verdict tasks_classify_reply(const struct sink_job *job, const struct engine_reply *reply)
{
    const struct engine_error *failure = &reply->failure;
    if (reply->ok)
        return classify_nonsense(job, "the reply to a write names no task");
    return (struct verdict){.kind = engine_error_is(failure, SERVER_FAULTS)  ? VERDICT_RETRY
                                    : engine_error_is(failure, INDEX_FAULTS) ? VERDICT_INDEX_DOWN
                                    : engine_error_is(failure, "malformed_payload")
                                        ? classify_blame(job)
                                        : classify_status(job, reply->status),
                            .error = failure->words};
}

bool tasks_read_receipt(const struct engine_reply *reply, struct task *task, struct arena *arena)
{
    task->enqueued_at = member_text(reply->body, "enqueuedAt", arena);
    return reply->ok && member_integer(reply->body, "taskUid", &task->uid);
}

/* No id contains a quote or a backslash. */
static struct text without_quoting(struct text text)
{
    while (text.size > 0 && text_has(TEXT("\"\\"), text.data[0]))
        text = text_after(text, 1);
    while (text.size > 0 && text_has(TEXT("\"\\"), text.data[text.size - 1]))
        text.size--;
    return text;
}

/* From words like: with the id: `"7"`. An id that was sent as a string can be quoted twice. */
struct text tasks_find_named_id(struct text reason)
{
    while (reason.size > 0) {
        const struct text words = text_cut(&reason, '`');
        if (text_matches(words, TEXT("*with*id: ")) ||
            text_matches(words, TEXT("*document with id ")) ||
            text_matches(words, TEXT("*missing field in document ")) ||
            text_matches(words, TEXT("*no vectors provided for document ")))
            return without_quoting(text_cut(&reason, '`'));
    }
    return TEXT("");
}

static bool job_has(const struct sink_job *job, struct text id)
{
    for (size_t i = 0; i < job->count; i++)
        if (text_equal(job->operations[i]->id, id))
            return true;
    return false;
}

/* The embedder has refused a text, as it does one that is too long. It would answer the same to a
 * wrong model's name, so only other documents can show whose fault that is. */
static bool is_refused_text(const struct engine_error *failure)
{
    return engine_error_is(failure, "vector_embedding_error") &&
           (engine_error_says(failure, "sent a bad request to embedding server") ||
            engine_error_says(failure, "HTTP 413 from embedding server") ||
            engine_error_says(failure, "HTTP 422 from embedding server") ||
            engine_error_says(failure, "could not tokenize") ||
            engine_error_says(failure, "where embeddings must be user provided"));
}

/* Tasks that the engine ran together may all get the error of one of them. So even a job of one
 * operation is to blame only if the error names its document. */
static enum verdict_kind classify_failed_task(const struct sink_job *job,
                                              const struct engine_error *failure)
{
    const bool deletes = job->operations[0]->kind == OPERATION_DELETE;
    if (engine_error_is(failure, SERVER_FAULTS))
        return VERDICT_RETRY;
    if (is_refused_text(failure))
        return VERDICT_UNCLEAR;
    const struct text id = tasks_find_named_id(failure->reason);
    /* Unless such an error names a document, the embedder is at fault. */
    if (engine_error_is(failure, INDEX_FAULTS) ||
        (id.size == 0 && engine_error_is(failure, "vector_embedding_error")))
        return VERDICT_INDEX_DOWN;
    if (id.size == 0)
        return VERDICT_UNCLEAR;
    return !deletes && job_has(job, id) ? classify_blame(job) : VERDICT_RETRY;
}

struct verdict tasks_classify_end(const struct sink_job *job, const struct task_news *news)
{
    if (news->state == TASK_SUCCEEDED)
        return (struct verdict){.kind = VERDICT_STORED, .error = TEXT("")};
    if (job->operations[0]->kind == OPERATION_DELETE &&
        engine_error_is(&news->failure, NO_SUCH_INDEX))
        return (struct verdict){.kind = VERDICT_STORED, .error = TEXT(""), .drop = DROP_MISSING};
    return (struct verdict){.kind = news->state == TASK_FAILED
                                        ? classify_failed_task(job, &news->failure)
                                        : VERDICT_RETRY,
                            .error = news->failure.words};
}

static struct task_news news_of(enum task_state state, const char *reason)
{
    return (struct task_news){
        .state = state,
        .failure = {.code = TEXT(""), .reason = text_of(reason), .words = text_of(reason)}};
}

/* A sharded engine passes a write on to its remotes, and the task succeeds whether they took it or
 * not: {"network": {"remote_tasks": {"REMOTE": {"taskUid": null, "error": {...}}}}}. NULL if all
 * did. */
static const char *find_remote_failure(const struct engine_reply *reply)
{
    MEMBERS_EACH (remote, reply->arena, member_at(reply->body, "network/remote_tasks").raw) {
        const struct json_value error = json_member(remote->value.raw, "error");
        if (error.type == JSON_OBJECT)
            return arena_format(reply->arena, REMOTE_FAILED, TEXT_ARGS(remote->key),
                                engine_error_parse(0, error.raw, reply->arena).words.data);
    }
    return NULL;
}

struct task_news tasks_read_news(const struct task *task, const struct engine_reply *reply)
{
    struct arena *arena = reply->arena;
    int64_t uid;
    if (reply->status != 200)
        return (struct task_news){
            .state = engine_error_is(&reply->failure, "task_not_found") ? TASK_LOST : TASK_UNSEEN,
            .failure = reply->failure};
    if (!member_integer(reply->body, "uid", &uid) || uid != task->uid)
        return news_of(TASK_UNSEEN, "the reply is not about that task");
    if (!text_equal(member_text(reply->body, "enqueuedAt", arena), task->enqueued_at))
        return news_of(TASK_LOST, "the task is gone, and another has its uid");

    const struct text status = member_text(reply->body, "status", arena);
    if (text_is(status, "canceled"))
        return news_of(TASK_LOST, "the task was cancelled");
    const char *remote_failure = text_is(status, "succeeded") ? find_remote_failure(reply) : NULL;
    if (remote_failure != NULL)
        return news_of(TASK_LOST, remote_failure);
    if (!text_is(status, "failed")) {
        struct task_news news =
            news_of(text_is(status, "succeeded") ? TASK_SUCCEEDED : TASK_RUNNING, "");
        if (!member_integer(reply->body, "details/deletedDocuments", &news.deleted))
            news.deleted = INT64_MAX;
        news.started_at = member_text(reply->body, "startedAt", arena);
        news.finished_at = member_text(reply->body, "finishedAt", arena);
        return news;
    }
    return (struct task_news){
        .state = TASK_FAILED,
        .failure = engine_error_parse(0, json_member(reply->body, "error").raw, arena)};
}

bool tasks_may_have_skipped(const struct member *additions, struct text started_at)
{
    bool any_ran = false, any_added = false;
    for (const struct member *task = additions; task->name != NULL; task++) {
        int64_t added;
        if (!json_says(json_member(task->value.raw, "startedAt").raw, started_at))
            continue;
        any_ran = true;
        any_added |=
            member_integer(task->value.raw, "details/indexedDocuments", &added) && added > 0;
    }
    return any_ran && !any_added;
}
