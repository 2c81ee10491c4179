/* The _bulk format. These replies are shortened, or are forms that the servers cannot be made to
 * give here; real_replies_test.c has whole ones. */
#include "engine/elasticsearch/bulk.h"
#include "replies.h"

#define ERROR(type, reason) "'error':{'type':'" type "','reason':'" reason "'}"
#define FAILED(status, type, reason) "'status':" #status "," ERROR(type, reason)
#define WHOLE(type, reason)                                                                        \
    "{'error':{'root_cause':[{'type':'x'}],'type':'" type "','reason':'" reason "'}}"
#define ITEM(id, members) "{'index':{'_id':" id "," members "}}"
#define GOOD(id) ITEM("'" id "'", "'status':201,'result':'created'")
#define ITEMS(items) "{'errors':false,'items':[" items "]}"

/* Judges a reply to the ids a, b and c; or to b alone, if `job` says so. */
static void judge(struct sink_job job, struct operation like, struct engine_reply reply,
                  struct verdict *verdicts)
{
    struct operation a = like, b = like, c = like;
    a.id = TEXT("a"), b.id = TEXT("b"), c.id = TEXT("c");
    const struct operation *const operations[] = {&a, &b, &c};
    job.operations = job.alone ? operations + 1 : operations;
    job.count = job.alone ? 1 : 3;
    bulk_classify(&job, &reply, verdicts);
}

static struct verdict classify_alone(struct sink_job job, struct operation like,
                                     const char *members, struct arena *arena)
{
    struct verdict verdict;
    job.alone = true;
    judge(job, like, reply_of(200, arena_format(arena, ITEMS(ITEM("'b'", "%s")), members), arena),
          &verdict);
    return verdict;
}

struct item_case {
    enum verdict_kind among_others, alone;
    const char *members;
};

static void check_items(struct operation like, const struct item_case *cases, size_t count)
{
    struct arena arena = {0};
    for (const struct item_case *at = cases; at < cases + count; at++) {
        struct verdict verdicts[3];
        const char *body =
            arena_format(&arena, ITEMS(GOOD("a") "," ITEM("'b'", "%s") "," GOOD("c")), at->members);
        judge((struct sink_job){0}, like, reply_of(200, body, &arena), verdicts);
        assert_verdict(verdicts[0], VERDICT_STORED, body);
        assert_verdict(verdicts[1], at->among_others, body);
        assert_verdict(verdicts[2], VERDICT_STORED, body);
        assert_verdict(classify_alone((struct sink_job){0}, like, at->members, &arena), at->alone,
                       at->members);
    }
    arena_free(&arena);
}

static void check_item(struct operation like, enum verdict_kind kind, const char *members)
{
    check_items(like, &(struct item_case){kind, kind, members}, 1);
}

static void check_indexing(enum verdict_kind kind, const char *members)
{
    check_item((struct operation){.kind = OPERATION_INDEX}, kind, members);
}

static void check_whole(int status, const char *body, enum verdict_kind together,
                        enum verdict_kind alone)
{
    struct arena arena = {0};
    struct verdict verdicts[3];
    const struct operation like = {.kind = OPERATION_INDEX};
    judge((struct sink_job){0}, like, reply_of(status, body, &arena), verdicts);
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        assert_verdict(verdicts[i], together, body);
    judge((struct sink_job){.alone = true}, like, reply_of(status, body, &arena), verdicts);
    assert_verdict(verdicts[0], alone, body);
    arena_free(&arena);
}

TEST(each_kind_of_operation_is_encoded)
{
    const struct text index = TEXT("i"), document = TEXT("{\"n\":\n1.50}");
    const struct operation *const operations[] = {
        &(struct operation){OPERATION_INDEX, true, .version = INT64_MAX, .index = index,
                            .id = TEXT("a\"\n"), .routing = TEXT("r"), .pipeline = TEXT("p"),
                            .document = document},
        &(struct operation){OPERATION_CREATE, .index = index, .document = TEXT("{}")},
        &(struct operation){OPERATION_UPDATE, .index = index, .id = TEXT("b"),
                            .document = TEXT("{}")},
        &(struct operation){OPERATION_DELETE, .index = index, .id = TEXT("c"),
                            .pipeline = TEXT("p")},
    };
    struct arena arena = {0};
    struct buffer body = {0};
    bulk_encode(&(struct sink_job){operations, .count = COUNT_OF(operations)}, &body);
    const struct text expected =
        quoted("{'index':{'_index':'i','_id':'a\\'\\n','routing':'r','pipeline':'p',"
               "'version_type':'external_gte','version':9223372036854775807}}\n{'n': 1.50}\n"
               "{'create':{'_index':'i'}}\n{}\n"
               "{'update':{'_index':'i','_id':'b'}}\n{'doc_as_upsert':true,'doc':{}}\n"
               "{'delete':{'_index':'i','_id':'c'}}\n",
               &arena);
    assert_string_equal(buffer_string(&body), expected.data);
    buffer_free(&body);
    arena_free(&arena);
}

TEST(items_that_succeed)
{
    check_indexing(VERDICT_STORED, "'result':'updated','status':200,'error':null");
    check_indexing(
        VERDICT_STORED,
        "'_type':'_doc','_shards':{'failed':1,'failures':[{'status':500}]},'status':201"); /* 7 */
    check_indexing(VERDICT_STORED, "'status':201,'failure_store':'not_enabled'");          /* 9 */
    check_indexing(VERDICT_DROPPED, "'result':'noop','status':200");
}

TEST(items_that_are_the_documents_fault)
{
    static const char *const items[] = {
        FAILED(400, "mapper_parsing_exception", "failed to parse field [n] of type [long]"),
        FAILED(400, "document_parsing_exception", "[1:6] failed to parse field [n]"), /* 8, 9 */
        FAILED(400, "strict_dynamic_mapping_exception", "mapping set to strict"),
        FAILED(400, "invalid_index_name_exception", "must be lowercase"),
        FAILED(400, "routing_missing_exception", "routing is required for [i]/[b]"),
        FAILED(400, "illegal_argument_exception", "Limit of total fields [1000] has been exceeded"),
        FAILED(400, "illegal_argument_exception", "Document contains at least one immense term"),
        FAILED(400, "illegal_argument_exception", "mapper [n] cannot be changed from type [long]"),
        "'status':201,'failure_store':'used'", /* 9 */
    };
    for (size_t i = 0; i < COUNT_OF(items); i++)
        check_indexing(VERDICT_REFUSED, items[i]);
}

TEST(items_that_are_the_clusters_fault)
{
    static const char *const items[] = {
        FAILED(400, "index_closed_exception", "closed"),
        FAILED(400, "illegal_argument_exception", "no write index is defined for alias [i]"),
        FAILED(400, "illegal_argument_exception", "pipeline with id [p] does not exist"),
        FAILED(400, "illegal_argument_exception", "only write ops with an op_type of create"),
        FAILED(400, "validation_exception", "this action would add [2] total shards"),
        FAILED(400, "illegal_argument_exception",
               "Validation Failed: 1: this action would add [2] total shards"),
        FAILED(403, "cluster_block_exception", "blocked by: [FORBIDDEN/8/index write (api)]"),
        FAILED(403, "cluster_block_exception",
               "blocked by: [FORBIDDEN/12/index read-only]"), /* 7 */
        FAILED(429, "cluster_block_exception", "blocked by: [TOO_MANY_REQUESTS/12/disk usage]"),
        FAILED(403, "security_exception", "action [indices:data/write/bulk[s]] is unauthorized"),
        FAILED(404, "index_not_found_exception", "no such index [i]"),
        FAILED(503, "unavailable_shards_exception", "primary shard is not active"),
    };
    for (size_t i = 0; i < COUNT_OF(items); i++)
        check_indexing(VERDICT_INDEX_DOWN, items[i]);
    check_indexing(VERDICT_THROTTLED, FAILED(429, "rejected_execution_exception", "rejected"));
    check_indexing(VERDICT_THROTTLED,
                   FAILED(429, "es_rejected_execution_exception", "rejected")); /* 7, 8, 9 */
}

TEST(items_that_may_be_a_neighbours_fault)
{
    static const struct item_case cases[] = {
        {VERDICT_UNCLEAR, VERDICT_REFUSED,
         FAILED(400, "parse_exception", "Failed to parse content")},
        {VERDICT_UNCLEAR, VERDICT_UNCLEAR, FAILED(500, "fail_processor_exception", "no")},
        {VERDICT_UNCLEAR, VERDICT_UNCLEAR,
         FAILED(400, "illegal_argument_exception", "unable to convert")},
        {VERDICT_UNCLEAR, VERDICT_UNCLEAR, FAILED(404, "document_missing_exception", "missing")},
        {VERDICT_UNCLEAR, VERDICT_UNCLEAR, FAILED(500, "unheard_of_exception", "")},
    };
    check_items((struct operation){.kind = OPERATION_INDEX}, cases, COUNT_OF(cases));
}

TEST(items_whose_meaning_depends_on_the_operation)
{
    const char *conflict = FAILED(409, "version_conflict_engine_exception", "version conflict");
    const char *missing = "'status':404,'result':'not_found'";
    const struct operation deletion = {.kind = OPERATION_DELETE};
    check_item((struct operation){OPERATION_INDEX, .versioned = true}, VERDICT_STORED, conflict);
    check_item((struct operation){.kind = OPERATION_CREATE}, VERDICT_STORED, conflict);
    check_item((struct operation){.kind = OPERATION_UPDATE}, VERDICT_RETRY, conflict);
    check_item(deletion, VERDICT_STORED, missing);
    check_indexing(VERDICT_UNCLEAR, missing);
    check_item(deletion, VERDICT_STORED, FAILED(404, "index_not_found_exception", "no such index"));
    check_item(
        deletion, VERDICT_REFUSED,
        FAILED(400, "illegal_argument_exception", "only write ops with an op_type of create"));
}

TEST(a_probe_passes_without_the_right_to_delete_but_not_without_an_index)
{
    struct arena arena = {0};
    const struct sink_job job = {.probe = true};
    const struct operation probe = {.kind = OPERATION_DELETE};
    const char *forbidden =
        FAILED(403, "security_exception", "action [indices:data/write/delete] is unauthorized");
    assert_true(verdict_passes_probe(classify_alone(job, probe, forbidden, &arena).kind));
    assert_false(verdict_passes_probe(
        classify_alone(job, probe, FAILED(400, "index_closed_exception", ""), &arena).kind));
    assert_false(verdict_passes_probe(
        classify_alone(job, probe, FAILED(400, "parse_exception", ""), &arena).kind));
    assert_true(verdict_passes_probe(
        classify_alone(
            job, probe,
            FAILED(403, "security_exception",
                   "no permissions for [indices:data/write/delete] and User [name=adder]"),
            &arena)
            .kind));
    assert_false(verdict_passes_probe(
        classify_alone(job, probe,
                       FAILED(403, "security_exception",
                              "no permissions for [indices:data/write/bulk[s], "
                              "indices:data/write/delete] and User"),
                       &arena)
            .kind));
    check_item(probe, VERDICT_INDEX_DOWN, forbidden);
    arena_free(&arena);
}

TEST(whole_requests_that_fail)
{
    check_whole(400, WHOLE("action_request_validation_exception", "id is too long"),
                VERDICT_UNCLEAR, VERDICT_REFUSED);
    check_whole(400, WHOLE("x_content_parse_exception", "failed to parse field [doc]"),
                VERDICT_UNCLEAR, VERDICT_REFUSED);
    check_whole(400, WHOLE("illegal_argument_exception", "explicit index in bulk is not allowed"),
                VERDICT_UNCLEAR, VERDICT_UNCLEAR);
    check_whole(400, WHOLE("index_closed_exception", "closed"), VERDICT_RETRY, VERDICT_RETRY);
    check_whole(401, WHOLE("security_exception", "unable to authenticate"), VERDICT_RETRY,
                VERDICT_RETRY);
    check_whole(403, WHOLE("cluster_block_exception", "read-only"), VERDICT_RETRY, VERDICT_RETRY);
    check_whole(406, "{'error':'Content-Type header is not supported'}", VERDICT_RETRY,
                VERDICT_RETRY);
    check_whole(413, "", VERDICT_TOO_LARGE, VERDICT_REFUSED);
    check_whole(429, WHOLE("circuit_breaking_exception", "Data too large"), VERDICT_THROTTLED,
                VERDICT_THROTTLED);
    check_whole(500, "<html>Oops</html>", VERDICT_UNCLEAR, VERDICT_UNCLEAR);
    check_whole(502, "<html>Bad Gateway</html>", VERDICT_RETRY, VERDICT_RETRY);
    check_whole(302, "", VERDICT_RETRY, VERDICT_RETRY);
    check_whole(0, "", VERDICT_RETRY, VERDICT_RETRY);
}

TEST(a_413_does_not_blame_a_page_of_a_query_that_can_be_split)
{
    const struct sink_job page = {.count = 2, .alone = true};
    assert_int_equal(classify_status(&page, 413), VERDICT_TOO_LARGE);
}

TEST(a_reply_that_is_too_large_is_traced_to_its_document)
{
    struct arena arena = {0};
    struct verdict verdicts[3];
    const struct engine_reply reply = reply_read(
        &(struct http_reply){.error = "too large", .too_large = true, .body = TEXT("")}, &arena);
    for (int alone = 0; alone <= 1; alone++) {
        judge((struct sink_job){.alone = alone}, (struct operation){0}, reply, verdicts);
        assert_verdict(verdicts[0], VERDICT_UNCLEAR, "too large");
    }
    arena_free(&arena);
}

TEST(a_reply_that_does_not_match_stores_and_refuses_nothing)
{
    static const char *const bodies[] = {
        "",
        "<html>Please log in</html>",
        "{}",
        "[]",
        "{'errors':false}",
        ITEMS(""),
        ITEMS(GOOD("a") "," GOOD("b")),
        ITEMS(GOOD("a") "," GOOD("b") "," GOOD("c") "," GOOD("d")),
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        check_whole(200, bodies[i], VERDICT_UNCLEAR, VERDICT_RETRY);
    check_whole(200, ITEMS(GOOD("a") "," GOOD("c") "," GOOD("b")), VERDICT_UNCLEAR, VERDICT_RETRY);
    check_whole(200, ITEMS(GOOD("a") "," ITEM("null", "'status':201") "," GOOD("c")),
                VERDICT_UNCLEAR, VERDICT_RETRY);
    check_indexing(VERDICT_INDEX_DOWN, "'result':'created'");

    char cut[] = ITEMS(GOOD("a") "," GOOD("b") "," GOOD("c"));
    for (size_t size = strlen(cut); size-- > 0;) {
        cut[size] = '\0';
        check_whole(200, cut, VERDICT_UNCLEAR, VERDICT_RETRY);
    }
}

TEST(ids_are_compared_decoded_and_not_for_a_lone_item)
{
    check_whole(200, ITEMS(GOOD("\\u0061") "," GOOD("b") "," GOOD("c")), VERDICT_STORED,
                VERDICT_RETRY);
    check_whole(200, ITEMS(GOOD("set by a pipeline")), VERDICT_UNCLEAR, VERDICT_STORED);
}

/* Space after a reply changes nothing, except that it has to be parsed. */
static void check_against_the_parser(const struct sink_job *job, struct buffer *body)
{
    struct arena arena = {0};
    struct verdict quick[2], parsed[2];
    struct engine_reply reply = reply_with(200, buffer_text(body), &arena);
    bulk_classify(job, &reply, quick);
    buffer_append_byte(body, ' ');
    reply.body = buffer_text(body);
    bulk_classify(job, &reply, parsed);
    for (size_t i = 0; i < job->count; i++) {
        assert_verdict(quick[i], parsed[i].kind, buffer_string(body));
        assert_int_equal(quick[i].elsewhere, parsed[i].elsewhere);
        assert_int_equal(quick[i].is_first, parsed[i].is_first);
    }
    body->size--;
    arena_free(&arena);
}

#define FORETOLD(op, id, result, status)                                                           \
    "{\"" op "\":{\"_index\":\"i\",\"_id\":\"" id "\",\"result\":\"" result                        \
    "\",\"_seq_no\":0,\"status\":" #status "}}"

static void foretell(const struct operation *operation, struct buffer *body)
{
    body->size = 0;
    buffer_format(body, "{\"errors\":false,\"items\":[" FORETOLD("%s", "%s", "created", 201),
                  operation_name(operation->kind), operation->id.data);
    buffer_append(body, TEXT("," FORETOLD("delete", "z", "deleted", 200) "]}"));
}

TEST(a_reply_that_is_not_parsed_is_judged_as_if_it_were)
{
    static const char *const ids[] = {"a", "", "a\"", "a\\", "\\u0061", "a\n", "\xC3\xA9", "\xFF"};
    struct operation first = {.index = TEXT("i")};
    const struct operation second = {OPERATION_DELETE, .index = TEXT("alias"), .id = TEXT("z")};
    const struct sink_job job = {(const struct operation *[]){&first, &second}, .count = 2};
    struct buffer body = {0};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        first.id = text_of(ids[i]);
        foretell(&first, &body);
        check_against_the_parser(&job, &body);
        for (size_t at = 0, size = body.size; at < size; at++) {
            for (const char *byte = "\"\\,]}4x"; *byte != '\0'; byte++) {
                foretell(&first, &body);
                body.data[at] = *byte;
                check_against_the_parser(&job, &body);
            }
            foretell(&first, &body);
            body.size = at;
            check_against_the_parser(&job, &body);
        }
    }
    buffer_free(&body);
}

TEST(a_dropped_item_beside_a_failed_one_may_have_traded_places)
{
    struct arena arena = {0};
    struct verdict verdicts[3];
    const char *body = ITEMS(ITEM("'a'", "'status':200,'result':'noop'") "," ITEM(
        "'b'", FAILED(500, "fail_processor_exception", "no")) "," GOOD("c"));
    judge((struct sink_job){0}, (struct operation){0}, reply_of(200, body, &arena), verdicts);
    assert_verdict(verdicts[0], VERDICT_UNCLEAR, body);
    assert_verdict(verdicts[2], VERDICT_STORED, body);
    arena_free(&arena);
}

TEST(an_error_has_the_engines_words_and_never_a_proxys_page)
{
    struct arena arena = {0};
    const struct operation like = {0};
    struct verdict verdict = classify_alone(
        (struct sink_job){0}, like,
        "'status':400,'error':{'caused_by':{'type':'x','reason':'why'},'type':'t','reason':'what'}",
        &arena);
    assert_text(verdict.error, "400 t: what: why");
    judge((struct sink_job){.alone = true}, like,
          reply_of(502, "<p>Authorization: secret</p>", &arena), &verdict);
    assert_text(verdict.error, "HTTP 502");
    arena_free(&arena);
}
