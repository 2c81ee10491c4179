#include "common/json/merge.h"
#include "stages/fold.h"
#include "unit.h"

#define WRITE(what, number, body)                                                                  \
    &(const struct operation)                                                                      \
    {                                                                                              \
        .kind = OPERATION_##what, .version = (number), .version_field = "v",                       \
        .document = TEXT(body)                                                                     \
    }
#define FOLD(...)                                                                                  \
    const struct operation *const operations[] = {__VA_ARGS__};                                    \
    struct verdict verdicts[COUNT_OF(operations)];                                                 \
    struct fold fold = {.operations = operations,                                                  \
                        .verdicts = verdicts,                                                      \
                        .count = COUNT_OF(operations),                                             \
                        .merges_objects = true}

static void assert_merge(const char *base, const char *patch, bool deep, const char *expected)
{
    struct buffer out = {0};
    json_merge(&out, text_of(base), text_of(patch), deep);
    assert_string_equal(buffer_string(&out), expected);
    buffer_free(&out);
}

TEST(a_merge_keeps_every_digit)
{
    const char *base = "{\"a\":{\"b\":1.50},\"l\":[1],\"n\":1e400}";
    const char *patch = "{\"\\u0061\":{\"c\":null},\"l\":[2],\"z\":{}}";
    assert_merge(base, patch, true,
                 "{\"a\":{\"b\":1.50,\"c\":null},\"l\":[2],\"n\":1e400,\"z\":{}}");
    assert_merge(base, patch, false, "{\"a\":{\"c\":null},\"l\":[2],\"n\":1e400,\"z\":{}}");
    assert_merge("{}", "{}", true, "{}");
}

TEST(updates_are_folded_in_order_and_the_highest_does_not_win_alone)
{
    FOLD(WRITE(UPDATE, 6, "{\"v\":6,\"a\":6}"), WRITE(UPDATE, 5, "{\"v\":5,\"b\":5}"),
         WRITE(UPDATE, 7, "{\"v\":7,\"c\":7}"));
    fold_begin(&fold, true, TEXT("{\"v\":4}"));
    assert_int_equal(fold_wants_tombstones(&fold), 0);
    fold_apply(&fold);
    assert_string_equal(buffer_string(&fold.document), "{\"v\":7,\"a\":6,\"c\":7}");
    assert_int_equal(verdicts[1].drop, DROP_STALE);
    fold_fail(&fold, (struct verdict){.kind = VERDICT_REFUSED});
    assert_int_equal(verdicts[0].kind, VERDICT_UNCLEAR);
    fold_free(&fold);
}

TEST(a_delete_that_finds_nothing_still_stops_older_writes)
{
    FOLD(WRITE(DELETE, 5, ""), WRITE(INDEX, 4, "{\"v\":4}"));
    fold_begin(&fold, false, TEXT(""));
    assert_int_equal(fold_wants_tombstones(&fold), 1);
    fold_apply(&fold);
    assert_false(fold.changed);
    assert_int_equal(fold.raised, 1);
    assert_int_equal(fold.tombstones[0], 5);
    assert_int_equal(verdicts[1].drop, DROP_STALE);
    fold_free(&fold);
}

TEST(a_document_that_a_delete_has_raced_is_deleted_by_its_replay)
{
    FOLD(WRITE(INDEX, 3, "{\"v\":3}"));
    fold_begin(&fold, true, TEXT("{\"v\":3}"));
    assert_int_equal(fold_wants_tombstones(&fold), 1);
    fold.tombstones[0] = 5;
    fold_apply(&fold);
    assert_true(fold.changed && !fold.exists);
    fold_free(&fold);
}

TEST(what_was_stale_only_beside_a_refused_write_is_sent_again)
{
    FOLD(WRITE(UPDATE, 1, "{\"v\":1}"), WRITE(UPDATE, 9, "{\"v\":9}"),
         WRITE(UPDATE, 5, "{\"v\":5}"));
    fold_begin(&fold, true, TEXT("{\"v\":4}"));
    fold_apply(&fold);
    fold_fail(&fold, (struct verdict){.kind = VERDICT_REFUSED});
    assert_int_equal(verdicts[0].drop, DROP_STALE);
    assert_int_equal(verdicts[1].kind, VERDICT_REFUSED);
    assert_int_equal(verdicts[2].kind, VERDICT_UNSENT);
    fold_free(&fold);
}

TEST(a_repeat_does_not_bring_back_what_another_writer_has_deleted)
{
    FOLD(WRITE(INDEX, 4, "{\"v\":4}"));
    fold.repeats = true;
    fold_begin(&fold, false, TEXT(""));
    fold_apply(&fold);
    assert_false(fold.changed);
    assert_true(verdicts[0].looked_up);
    fold_free(&fold);
}
