#include "common/base/arena.h"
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

TEST(a_key_with_dots_is_a_path_if_an_object_lies_under_it)
{
    assert_merge("{\"a\":{\"b\":1,\"c\":2}}", "{\"a.b\":3}", false, "{\"a\":{\"b\":3,\"c\":2}}");
    assert_merge("{\"a\":{\"b\":{\"c\":1,\"d\":2}}}", "{\"a\":{\"b\\u002ec\":3}}", true,
                 "{\"a\":{\"b\":{\"c\":3,\"d\":2}}}");
    assert_merge("{\"a\":{\"b\":{\"c\":1}}}", "{\"a.b\":{\"d\":2}}", true,
                 "{\"a\":{\"b\":{\"c\":1,\"d\":2}}}");
    assert_merge("{\"a\":{\"b\":{\"c\":1}}}", "{\"a.b\":{\"d\":2}}", false,
                 "{\"a\":{\"b\":{\"d\":2}}}");
    assert_merge("{\"a\":{},\"a.b\":{\"c\":1}}", "{\"a.b.c\":2}", false,
                 "{\"a\":{},\"a.b\":{\"c\":2}}");
    assert_merge("{\"a\":{\"b\":1}}", "{\"a.b\":2,\"a\":{\"c\":3}}", false,
                 "{\"a\":{\"c\":3,\"b\":2}}");
    assert_merge("{\"a\":{},\"a.b\":1,\"n\":null}", "{\"a.b\":2,\"n.b\":3}", true,
                 "{\"a\":{},\"a.b\":2,\"n\":null,\"n.b\":3}");
    assert_true(json_has_dotted_key(TEXT("{\"a\":{\"b.c\":1}}"), true));
    assert_false(json_has_dotted_key(TEXT("{\"a\":\"x.y\",\"l\":[{\"b.c\":1.5}]}"), true));
}

TEST(a_fold_needs_only_the_versions_and_what_its_paths_lead_to)
{
    FOLD(WRITE(UPDATE, 2, "{\"z.z\":1,\"a.b.c\":1,\"n\":1}"), WRITE(UPDATE, 3, "{\"a-b.c\":1}"));
    struct buffer out = {0};
    fold_begin(&fold, false, TEXT(""));
    fold_copy_needed(
        &fold, TEXT("{\"a\":{},\"ab\":1,\"a.b\":{},\"a.c\":1,\"n\":0,\"v\":1,\"z.z\":0}"), &out);
    assert_string_equal(buffer_string(&out), "{\"a\":{},\"a.b\":{},\"v\":1,\"z.z\":0}");
    buffer_free(&out);
    fold_free(&fold);
}

TEST(a_layer_that_replaces_an_object_hides_the_layers_under_it)
{
    const struct json_layer layers[] = {
        {.object = TEXT("{\"a\":{\"x\":1},\"b\":{\"x\":1},\"c\":{\"x\":1}}")},
        {.object = TEXT("{\"a\":{\"y\":2},\"b\":2}"), .deep = true},
        {.object = TEXT("{\"c\":{\"y\":3}}")},
        {.object = TEXT("{\"c\":{\"z\":4},\"b\":{\"z\":4},\"a\":{\"x\":4}}"), .deep = true},
    };
    struct buffer out = {0};
    json_merge_all(&out, layers, COUNT_OF(layers));
    assert_string_equal(buffer_string(&out),
                        "{\"a\":{\"x\":4,\"y\":2},\"b\":{\"z\":4},\"c\":{\"y\":3,\"z\":4}}");
    buffer_free(&out);
}

/* To read the document once for each update would take many minutes. */
TEST(many_updates_of_a_large_document_are_folded_in_one_pass)
{
    const size_t count = 50000;
    struct arena arena = {0};
    struct buffer stored = {0};
    struct operation *updates = arena_alloc(&arena, count, sizeof(*updates));
    const struct operation **operations = arena_alloc(&arena, count, sizeof(struct operation *));
    buffer_append(&stored, TEXT("{\"v\":0,\"o\":{\"last\":0"));
    for (size_t i = 0; i < count; i++) {
        buffer_format(&stored, ",\"old%zu\":0", i);
        updates[i] = *WRITE(UPDATE, (int64_t)i, "");
        updates[i].document =
            text_of(arena_format(&arena, "{\"v\":%zu,\"o\":{\"last\":%zu,\"new%zu\":1}}", i, i, i));
        operations[i] = &updates[i];
    }
    buffer_append(&stored, TEXT("}}"));
    struct fold fold = {.operations = operations,
                        .verdicts = arena_alloc(&arena, count, sizeof(struct verdict)),
                        .count = count,
                        .merges_objects = true};
    fold_begin(&fold, true, buffer_text(&stored));
    assert_int_equal(fold_wants_tombstones(&fold), 1);
    fold_apply(&fold);
    assert_true(text_matches(buffer_text(&fold.document),
                             TEXT("{\"v\":49999,\"o\":{\"last\":49999,\"old0\":0,*,"
                                  "\"old49999\":0,\"new0\":1,*,\"new49999\":1}}")));
    fold_free(&fold);
    buffer_free(&stored);
    arena_free(&arena);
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
