/* Meilisearch's payloads, and its replies about tasks. */
#include "engine/meilisearch/tasks.h"
#include "replies.h"

#define TASK(status, error) "{'uid':7,'enqueuedAt':'noon','status':'" status "','error':" error "}"
#define ERROR(code, message) "{'message':'" message "','code':'" code "','type':'invalid_request'}"
#define FAILED(code, message) TASK("failed", ERROR(code, message))
#define BAD_VECTORS(id)                                                                            \
    FAILED("invalid_vectors_type",                                                                 \
           "The `_vectors` field in the document with the id: `" id "` is not an array.")

/* Jobs on the id a, and on b too unless alone. */
enum job_kind {
    ADDING,
    ADDING_ALONE,
    DELETING_ALONE,
};

static struct sink_job job_of(enum job_kind kind)
{
    static const struct operation a = {OPERATION_INDEX, .id = {"a", 1}};
    static const struct operation b = {OPERATION_INDEX, .id = {"b", 1}};
    static const struct operation deletion = {OPERATION_DELETE, .id = {"a", 1}};
    static const struct operation *const operations[] = {&a, &b, &deletion};
    return (struct sink_job){kind == DELETING_ALONE ? operations + 2 : operations,
                             .count = kind == ADDING ? 2 : 1, .alone = kind != ADDING};
}

#define TASK_ENDED TASK_SUCCEEDED /* Or any later state. */

static void check_poll(enum job_kind kind, int status, const char *body, enum task_state state,
                       enum verdict_kind expected)
{
    struct arena arena = {0};
    const struct sink_job job = job_of(kind);
    const struct engine_reply reply = reply_of(status, body, &arena);
    const struct task_news news = tasks_read_news(&(struct task){7, TEXT("noon")}, &reply);
    if (SMALLER(news.state, TASK_ENDED) != state)
        fail_msg("expected state %d, for <%s>", (int)state, body);
    if (state != TASK_RUNNING)
        assert_verdict(tasks_classify_end(&job, &news), expected, body);
    arena_free(&arena);
}

static void check_end(enum job_kind kind, const char *body, enum verdict_kind expected)
{
    check_poll(kind, 200, body, TASK_ENDED, expected);
}

static void check_no_receipt(enum job_kind kind, int status, const char *body,
                             enum verdict_kind expected)
{
    struct arena arena = {0};
    struct task task;
    const struct sink_job job = job_of(kind);
    const struct engine_reply reply = reply_of(status, body, &arena);
    assert_false(tasks_read_receipt(&reply, &task, &arena));
    assert_verdict(tasks_classify_reply(&job, &reply), expected, body);
    arena_free(&arena);
}

static void check_document(const char *id, const char *document, const char *expected)
{
    struct arena arena = {0};
    struct buffer body = {0};
    const struct operation operation = {.id = text_of(id), .document = quoted(document, &arena)};
    tasks_encode_document(&operation, "id", &body);
    assert_string_equal(buffer_string(&body), quoted(expected, &arena).data);
    buffer_free(&body);
    arena_free(&arena);
}

TEST(the_id_is_written_into_the_primary_key_unless_it_is_there)
{
    check_document("7", "{'n':1.50,\n'id':7}", "{'n':1.50, 'id':7}\n");
    check_document("7", "{'n':1,'id':'7'}", "{'n':1,'id':'7'}\n");
    check_document("7", "{}", "{'id':'7'}\n");
    check_document("7", "{'n':{'id':7},'id':8}", "{'id':'7','n':{'id':7}}\n");
    check_document("1e2", "{'id':1e2}", "{'id':'1e2'}\n");
    check_document("18446744073709551615", "{'id':18446744073709551615}",
                   "{'id':'18446744073709551615'}\n");
}

TEST(deletes_are_a_list_of_ids)
{
    struct buffer body = {0};
    const struct sink_job job = job_of(ADDING);
    tasks_encode_ids(job.operations, job.count, &body);
    assert_string_equal(buffer_string(&body), "[\"a\",\"b\"]");
    buffer_free(&body);
}

TEST(a_receipt_names_its_task)
{
    struct arena arena = {0};
    struct task task;
    const struct engine_reply reply =
        reply_of(202, "{'taskUid':7,'status':'enqueued','enqueuedAt':'noon'}", &arena);
    assert_true(tasks_read_receipt(&reply, &task, &arena));
    assert_int_equal(task.uid, 7);
    assert_text(task.enqueued_at, "noon");
    arena_free(&arena);
}

TEST(writes_that_get_no_receipt)
{
    check_no_receipt(ADDING, 400, ERROR("malformed_payload", "bad"), VERDICT_UNCLEAR);
    check_no_receipt(ADDING_ALONE, 400, ERROR("malformed_payload", "bad"), VERDICT_REFUSED);
    check_no_receipt(ADDING, 413, ERROR("payload_too_large", "big"), VERDICT_TOO_LARGE);
    check_no_receipt(ADDING_ALONE, 413, ERROR("payload_too_large", "big"), VERDICT_REFUSED);
    check_no_receipt(ADDING_ALONE, 500, ERROR("internal", "fields"), VERDICT_UNCLEAR);
    check_no_receipt(ADDING_ALONE, 500, ERROR("database_size_limit_reached", "full"),
                     VERDICT_INDEX_DOWN);
    check_no_receipt(ADDING_ALONE, 422, ERROR("no_space_left_on_device", "full"), VERDICT_RETRY);
    check_no_receipt(ADDING_ALONE, 403, ERROR("invalid_api_key", "key"), VERDICT_INDEX_DOWN);
    check_no_receipt(ADDING_ALONE, 0, "", VERDICT_RETRY);
    check_no_receipt(ADDING_ALONE, 200, "<html>Please log in</html>", VERDICT_RETRY);
    check_no_receipt(ADDING, 202, "{'taskUid':null}", VERDICT_UNCLEAR);
}

TEST(only_a_task_that_succeeded_is_stored)
{
    check_end(ADDING, TASK("succeeded", "null"), VERDICT_STORED);
    check_end(ADDING, TASK("canceled", "null"), VERDICT_RETRY);
    check_poll(ADDING, 200, TASK("enqueued", "null"), TASK_RUNNING, VERDICT_RETRY);
    check_poll(ADDING, 200, TASK("processing", "null"), TASK_RUNNING, VERDICT_RETRY);
}

TEST(a_vanished_task_is_sent_again)
{
    check_poll(ADDING, 404, ERROR("task_not_found", "Task `7` not found."), TASK_ENDED,
               VERDICT_RETRY);
    check_end(ADDING, "{'uid':7,'enqueuedAt':'dusk','status':'succeeded'}", VERDICT_RETRY);
}

TEST(a_failed_poll_ends_nothing)
{
    static const struct {
        int status;
        const char *body;
    } polls[] = {
        {0, ""},
        {404, "<html>Not Found</html>"},
        {403, ERROR("invalid_api_key", "key")},
        {200, ""},
        {200, "{'uid':8,'enqueuedAt':'noon','status':'succeeded'}"},
        {200, "{'uid':7,'status':'succeeded','enqueuedAt':'no"},
    };
    for (size_t i = 0; i < COUNT_OF(polls); i++)
        check_poll(ADDING, polls[i].status, polls[i].body, TASK_UNSEEN, VERDICT_RETRY);
}

TEST(a_failed_task_is_refused_only_alone_and_by_name)
{
    check_end(ADDING, BAD_VECTORS("\\'a\\'"), VERDICT_UNCLEAR);
    check_end(ADDING_ALONE, BAD_VECTORS("\\'a\\'"), VERDICT_REFUSED);
    check_end(ADDING_ALONE, BAD_VECTORS("a"), VERDICT_REFUSED);
    check_end(ADDING_ALONE, FAILED("internal", "something"), VERDICT_UNCLEAR);
    check_end(ADDING_ALONE, TASK("failed", "null"), VERDICT_UNCLEAR);
}

TEST(a_neighbours_or_the_servers_failure_is_retried)
{
    check_end(ADDING, BAD_VECTORS("\\'z\\'"), VERDICT_RETRY);
    check_end(ADDING_ALONE, BAD_VECTORS("\\'ab\\'"), VERDICT_RETRY);
    check_end(DELETING_ALONE, BAD_VECTORS("\\'a\\'"), VERDICT_RETRY);
    check_end(ADDING_ALONE, FAILED("vector_embedding_error", "down"), VERDICT_INDEX_DOWN);
    check_end(ADDING_ALONE, FAILED("index_not_found", "no index"), VERDICT_INDEX_DOWN);
}

#define NO_VECTORS(id)                                                                             \
    FAILED("vector_embedding_error",                                                               \
           "While embedding documents for embedder `e`: no vectors provided for document `" id     \
           "` and 2 other document(s)")

TEST(a_document_without_its_vectors_is_to_blame)
{
    check_end(ADDING, NO_VECTORS("a"), VERDICT_UNCLEAR);
    check_end(ADDING_ALONE, NO_VECTORS("a"), VERDICT_REFUSED);
    check_end(ADDING_ALONE, NO_VECTORS("z"), VERDICT_RETRY);
}

#define WRONG_SIZE(id)                                                                             \
    FAILED("invalid_vector_dimensions",                                                            \
           "Index `i`: Invalid vector dimensions in document with id `" id "` in `._vectors.e`.")
#define NO_FIELD(id)                                                                               \
    FAILED("invalid_document_fields",                                                              \
           "Index `i`: user error: missing field in document `" id "`: liquid: Unknown index")

TEST(a_document_that_does_not_suit_its_embedder_is_to_blame)
{
    check_end(ADDING_ALONE, WRONG_SIZE("a"), VERDICT_REFUSED);
    check_end(ADDING_ALONE, WRONG_SIZE("z"), VERDICT_RETRY);
    check_end(ADDING_ALONE, NO_FIELD("a"), VERDICT_REFUSED);
    check_end(ADDING_ALONE, NO_FIELD("z"), VERDICT_RETRY);
}

#define EMBEDDING(words)                                                                           \
    FAILED("vector_embedding_error", "While embedding documents for embedder `e`: " words)
#define EMBEDDER_SAYS(status) EMBEDDING("received unexpected HTTP " status " from embedding server")

TEST(a_text_that_the_embedder_refuses_is_no_outage)
{
    check_end(ADDING_ALONE, EMBEDDING("user error: sent a bad request to embedding server"),
              VERDICT_UNCLEAR);
    check_end(ADDING_ALONE, EMBEDDER_SAYS("413"), VERDICT_UNCLEAR);
    check_end(ADDING_ALONE, EMBEDDER_SAYS("422"), VERDICT_UNCLEAR);
    check_end(ADDING_ALONE, EMBEDDER_SAYS("404"), VERDICT_INDEX_DOWN);
    check_end(ADDING_ALONE,
              EMBEDDING("user error: could not authenticate against embedding server"),
              VERDICT_INDEX_DOWN);
}

#define SHARDED(error)                                                                             \
    TASK("succeeded", "null,'network':{'remote_tasks':{'b':{'taskUid':null,'error':" error "}}}")

TEST(a_task_that_did_not_reach_every_shard_is_sent_again)
{
    check_end(ADDING, SHARDED("null"), VERDICT_STORED);
    check_end(ADDING, SHARDED(ERROR("remote_timeout", "late")), VERDICT_RETRY);
}

TEST(a_delete_from_a_missing_index_is_stored)
{
    check_end(DELETING_ALONE, FAILED("index_not_found", "no index"), VERDICT_STORED);
}
