/* What real servers answered to _bulk, word for word. It runs from the top of the checkout. */
#include "common/os/file.h"
#include "engine/elasticsearch/bulk.h"
#include "replies.h"

static const struct known_case {
    const char *name;
    enum verdict_kind verdict;
    enum {
        PLAIN,
        VERSIONED,
        PROBE,
        DRY_RUN
    } sent_as;
} cases[] = {
    {"mapping failure", VERDICT_REFUSED, PLAIN},
    {"malformed source", VERDICT_REFUSED, PLAIN},
    {"strict mapping", VERDICT_REFUSED, PLAIN},
    {"field limit", VERDICT_REFUSED, PLAIN},
    {"immense term", VERDICT_REFUSED, PLAIN},
    {"routing missing", VERDICT_REFUSED, PLAIN},
    {"invalid index name", VERDICT_REFUSED, PLAIN},
    {"too-long id", VERDICT_REFUSED, PLAIN},
    {"version conflict", VERDICT_STORED, VERSIONED},
    {"create conflict", VERDICT_STORED, PLAIN},
    {"if_seq_no on missing id", VERDICT_STORED, DRY_RUN},
    {"closed index", VERDICT_INDEX_DOWN, PLAIN},
    {"block write", VERDICT_INDEX_DOWN, PLAIN},
    {"block read_only_allow_delete", VERDICT_INDEX_DOWN, PLAIN},
    {"shard limit", VERDICT_INDEX_DOWN, PLAIN},
    {"alias with no write index", VERDICT_INDEX_DOWN, PLAIN},
    {"missing pipeline", VERDICT_INDEX_DOWN, PLAIN},
    {"auto-create off", VERDICT_INDEX_DOWN, PLAIN},
    {"unavailable shards", VERDICT_INDEX_DOWN, PLAIN},
    {"403 on item (write on another index)", VERDICT_INDEX_DOWN, PLAIN},
    {"403 no right to create the index", VERDICT_INDEX_DOWN, PLAIN},
    {"cluster read_only", VERDICT_RETRY, PLAIN},
    {"401 wrong password", VERDICT_RETRY, PLAIN},
    {"401 wrong API key", VERDICT_RETRY, PLAIN},
    {"403 on request (read only)", VERDICT_RETRY, PLAIN},
    {"create_doc: delete", VERDICT_REFUSED, PROBE},
    {"create_doc: index with if_seq_no", VERDICT_REFUSED, DRY_RUN},
    {"create_doc: index", VERDICT_INDEX_DOWN, PLAIN},
};

static void check_row(struct text row, bool *seen, struct arena *arena)
{
    const char *whole = arena_string(arena, row);
    text_cut(&row, '\t');
    const struct text name = text_cut(&row, '\t'), action = text_cut(&row, '\t');
    size_t at = 0;
    while (at + 1 < COUNT_OF(cases) && !text_is(name, cases[at].name))
        at++;
    assert_true(text_is(name, cases[at].name));
    seen[at] = true;

    struct operation operation = {.versioned = cases[at].sent_as == VERSIONED,
                                  .dry_run = cases[at].sent_as == DRY_RUN};
    while (operation.kind < OPERATION_DELETE && !text_is(action, operation_name(operation.kind)))
        operation.kind++;
    int64_t status;
    assert_true(text_to_integer(text_cut(&row, '\t'), &status));
    if (status == 200)
        row = text_of(arena_format(arena, "{\"items\":[%s]}", arena_string(arena, row)));
    const struct sink_job job = {(const struct operation *[]){&operation}, 1, .alone = true,
                                 .probe = cases[at].sent_as >= PROBE};
    struct verdict verdict;
    const struct engine_reply reply = reply_with((int)status, row, arena);
    bulk_classify(&job, &reply, &verdict);
    assert_verdict(verdict, cases[at].verdict, whole);
}

TEST(each_real_reply_has_its_verdict)
{
    struct buffer table = {0};
    struct arena arena = {0};
    struct error error;
    bool seen[COUNT_OF(cases)] = {0};
    assert_true(file_read("tests/unit/real_replies.tsv", &table, &error));
    struct text rest = buffer_text(&table);
    for (text_cut(&rest, '\n'); rest.size > 0;)
        check_row(text_cut(&rest, '\n'), seen, &arena);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(seen[i]);
    arena_free(&arena);
    buffer_free(&table);
}
