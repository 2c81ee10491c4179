#include "common/base/arena.h"
#include "common/json/scan.h"
#include "unit.h"
#include "verify/comparison.h"
#include "verify/equality.h"

static struct json_value in_array(const char *json, struct arena *arena)
{
    return (struct json_value){.type = JSON_ARRAY,
                               .raw = text_of(arena_format(arena, "[%s]", json))};
}

static bool are_same(const char *a, const char *b)
{
    struct arena arena = {0};
    const bool same = equality_values_agree(in_array(a, &arena), in_array(b, &arena));
    arena_free(&arena);
    return same;
}

/* Texts are the same as those in their own row, and as no others. */
static void assert_classes(const char *const rows[][4], size_t count)
{
    for (size_t i = 0; i < count * 4; i++)
        for (size_t j = 0; j < count * 4; j++) {
            const char *a = rows[i / 4][i % 4], *b = rows[j / 4][j % 4];
            if (a != NULL && b != NULL && are_same(a, b) != (i / 4 == j / 4))
                fail_msg("<%s> and <%s> should %s", a, b, i / 4 == j / 4 ? "agree" : "differ");
        }
}

TEST(key_order_and_white_space_do_not_count_but_structure_does)
{
    static const char *const rows[][4] = {
        {"{\"a\":1,\"b\":[{\"c\":2,\"d\":3}]}", " { \"b\" : [ {\"d\":3,\n\"c\":2} ], \"a\":1 } "},
        {"{\"a\":1,\"b\":[{\"c\":3,\"d\":2}]}"},
        {"{\"a\":\"bc\"}"},
        {"{\"ab\":\"c\"}"},
        {"{\"a\":null}"},
        {"{\"\":1}"},
        {"{}", "{ }"},
        {"[]"},
        {"[[]]"},
        {"[1]"},
        {"[1,2]"},
        {"[2,1]"},
        {"[[1],2]"},
        {"[[1,2]]"},
        {"true"},
        {"false"},
        {"\"true\""},
        {"\"\""},
        {"0"},
    };
    assert_classes(rows, COUNT_OF(rows));
}

TEST(escapes_do_not_count_unless_undoing_them_would_lose_something)
{
    static const char *const rows[][4] = {
        {"{\"é\":\"/\\n\",\"b\":1}", "{\"\\u00E9\":\"\\/\\u000a\",\"\\u0062\":1}"},
        {"\"😀\"", "\"\\ud83d\\ude00\""},
        {"\"a\\u0000b\""},
        {"\"a\\u0000c\""},
        {"{\"a\":\"\\ud800\",\"b\":1}", "{\"b\":1.0,\"a\":\"\\ud800\"}"},
        {"{\"a\":\"\\ud801\",\"b\":1}"},
        {"{\"a\":\"?\",\"b\":1}"},
    };
    assert_classes(rows, COUNT_OF(rows));
}

TEST(whole_numbers_count_exactly_and_others_as_doubles)
{
    static const char *const rows[][4] = {
        {"1", "1.0", "10e-1", "0.001E+3"},
        {"-1", "-1.00"},
        {"10", "1e1", "1e01"},
        {"0.1", "1e-1", "0.10000000000000000001"},
        {"0.3", "0.30000000000000004"},
        {"0.300000000000001"},
        {"101", "10.1e1"},
        {"11"},
        {"0", "-0", "0.0e5"},
        {"123456789012345678901234567890"},
        {"123456789012345678901234567891"},
        {"1e9223372036854775807"},
        {"10e9223372036854775807"},
        {"1e99999999999999999999"},
        {"\"1\""},
    };
    assert_classes(rows, COUNT_OF(rows));
}

TEST(the_deepest_values_are_compared)
{
    struct buffer a = {0}, b = {0};
    for (int level = 1; level < 2 * JSON_MAX_DEPTH; level++) {
        const char *bracket = level < JSON_MAX_DEPTH ? "[" : "]";
        buffer_format(&a, "%s", level == JSON_MAX_DEPTH ? "1" : bracket);
        buffer_format(&b, "%s", level == JSON_MAX_DEPTH ? "1.0" : bracket);
    }
    assert_true(are_same(buffer_string(&a), buffer_string(&b)));
    b.data[JSON_MAX_DEPTH - 1] = '2';
    assert_false(are_same(buffer_string(&a), buffer_string(&b)));
    buffer_free(&a);
    buffer_free(&b);
}

static void list_name(void *out, struct text name)
{
    buffer_format(out, "%.*s;", TEXT_ARGS(name));
}

typedef bool add_fn(struct comparison *comparison, struct text id, struct text document,
                    struct error *error);

static void add(struct comparison *comparison, add_fn *side, int id, int content)
{
    struct arena arena = {0};
    struct error error;
    assert_true(side(comparison, text_of(arena_format(&arena, "%06d", id)),
                     text_of(arena_format(&arena, "{\"n\":%d}", content)), &error));
    arena_free(&arena);
}

static void finish(struct comparison *comparison)
{
    struct progress silent = {.show_at = INT64_MAX};
    struct error error;
    assert_true(comparison_finish(comparison, &silent, &error));
}

static void assert_tally(const struct tally_row *found, int64_t count, const char *examples)
{
    struct buffer list = {0};
    for (size_t i = 0; i < found->example_count; i++)
        list_name(&list, buffer_text(&found->examples[i].id));
    assert_int_equal(found->count, count);
    assert_text(buffer_text(&list), examples);
    buffer_free(&list);
}

TEST(fields_that_differ_are_named_in_order)
{
    struct comparison comparison = {.tally.max_examples = 1};
    struct error error;
    assert_true(comparison_add_a(&comparison, TEXT("1"),
                                 TEXT("{\"z\":1,\"s\":{\"x\":1,\"y\":2},\"c\":[1,2]}"), &error));
    assert_true(comparison_add_b(
        &comparison, TEXT("1"),
        TEXT("{\"c\":[2,1],\"\\u0073\":{\"y\":2,\"x\":1},\"\\u0061\":null}"), &error));
    finish(&comparison);
    assert_text(buffer_text(&comparison.tally.rows[DIFFERENCE_CHANGED].examples[0].fields),
                "[\"a\",\"c\",\"z\"]");
    comparison_free(&comparison);
}

TEST(many_documents_are_joined_in_any_order)
{
    struct comparison comparison = {.tally.max_examples = 3};
    for (int id = 0; id < 20000; id++)
        add(&comparison, comparison_add_a, id, 0);
    for (int id = 0; id < 20000; id++)
        add(&comparison, comparison_add_b, 20099 - id, id % 1000 == 0);
    assert_true(comparison.a.written > 0);
    finish(&comparison);
    assert_int_equal(comparison.same, 19881);
    assert_tally(&comparison.tally.rows[DIFFERENCE_MISSING], 100, "000000;000001;000002;");
    assert_tally(&comparison.tally.rows[DIFFERENCE_EXTRA], 100, "020000;020001;020002;");
    assert_tally(&comparison.tally.rows[DIFFERENCE_CHANGED], 19, "001099;002099;003099;");
    comparison_free(&comparison);
}

TEST(copies_of_one_id_pair_off)
{
    struct comparison comparison = {.tally.max_examples = 3};
    for (int content = 0; content < 20; content++)
        add(&comparison, comparison_add_a, 7, content);
    add(&comparison, comparison_add_a, 8, 0);
    add(&comparison, comparison_add_b, 7, 99);
    add(&comparison, comparison_add_b, 7, 5);
    add(&comparison, comparison_add_b, 8, 99); /* The only partner belongs to the next copy. */
    add(&comparison, comparison_add_b, 8, 0);
    add(&comparison, comparison_add_b, 8, 0);
    finish(&comparison);
    assert_int_equal(comparison.same, 2);
    assert_tally(&comparison.tally.rows[DIFFERENCE_MISSING], 18, "000007;");
    assert_tally(&comparison.tally.rows[DIFFERENCE_EXTRA], 2, "000008;");
    assert_tally(&comparison.tally.rows[DIFFERENCE_CHANGED], 1, "000007;");
    comparison_free(&comparison);
}

TEST(a_scan_that_begins_again_counts_nothing_twice)
{
    struct comparison comparison = {.tally.max_examples = 3};
    add(&comparison, comparison_add_a, 1, 0);
    comparison_forget_a(&comparison);
    add(&comparison, comparison_add_a, 1, 0);
    add(&comparison, comparison_add_a, 2, 0);
    for (int round = 0; round < 2; round++) {
        comparison_forget_b(&comparison);
        for (int id = 1; id <= 3; id++)
            add(&comparison, comparison_add_b, id, id - 1);
    }
    finish(&comparison);
    assert_int_equal(comparison.same, 1);
    assert_tally(&comparison.tally.rows[DIFFERENCE_MISSING], 0, "");
    assert_tally(&comparison.tally.rows[DIFFERENCE_EXTRA], 1, "000003;");
    assert_tally(&comparison.tally.rows[DIFFERENCE_CHANGED], 1, "000002;");
    comparison_free(&comparison);
}
