#include "common/json/scan.h"
#include "unit.h"
#include "verify/comparison.h"
#include "verify/fields.h"

static bool are_same(const char *a, const char *b)
{
    struct digester *digester = digester_create();
    struct digest of_a, of_b;
    assert_true(digest_take(digester, text_of(a), &of_a));
    assert_true(digest_take(digester, text_of(b), &of_b));
    digester_destroy(digester);
    return digest_compare(&of_a, &of_b) == 0;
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

TEST(numbers_count_by_their_exact_value)
{
    static const char *const rows[][4] = {
        {"1", "1.0", "10e-1", "0.001E+3"},
        {"-1", "-1.00"},
        {"10", "1e1", "1e01"},
        {"0.1", "1e-1"},
        {"0.10000000000000000001"},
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

TEST(what_is_not_json_leaves_nothing_behind)
{
    struct digester *digester = digester_create();
    struct digest before, after;
    char deepest[2 * JSON_MAX_DEPTH + 1];
    memset(deepest, '[', JSON_MAX_DEPTH);
    memset(deepest + JSON_MAX_DEPTH, ']', JSON_MAX_DEPTH + 1);
    deepest[JSON_MAX_DEPTH] = '1';
    assert_true(digest_take(digester, (struct text){deepest, sizeof(deepest)}, &before));
    assert_false(digest_take(digester, TEXT("[1,[2,"), &after));
    assert_true(digest_take(digester, (struct text){deepest, sizeof(deepest)}, &after));
    assert_memory_equal(&before, &after, sizeof(before));
    digester_destroy(digester);
}

static void list_name(void *out, struct text name)
{
    buffer_format(out, "%.*s;", TEXT_ARGS(name));
}

TEST(fields_that_differ_are_named_in_order)
{
    struct digester *digester = digester_create();
    struct buffer names = {0};
    fields_compare(digester, TEXT("{\"z\":1,\"s\":{\"x\":1,\"y\":2},\"c\":[1,2]}"),
                   TEXT("{\"c\":[2,1],\"\\u0073\":{\"y\":2,\"x\":1},\"\\u0061\":null}"), list_name,
                   &names);
    assert_text(buffer_text(&names), "a;c;z;");
    buffer_free(&names);
    digester_destroy(digester);
}

static void add(struct partitions *side, int id, uint8_t content)
{
    struct buffer name = {0};
    struct error error;
    buffer_format(&name, "%06d", id);
    assert_true(partitions_add(side, buffer_text(&name), &(struct digest){{content}}, &error));
    buffer_free(&name);
}

static void run(struct comparison *comparison)
{
    struct progress silent = {.show_at = INT64_MAX};
    struct error error;
    assert_true(comparison_run(comparison, &silent, 0, &error));
}

static void assert_tally(const struct tally *found, int64_t count, const char *examples)
{
    struct buffer list = {0};
    for (size_t i = 0; i < found->example_count; i++)
        list_name(&list, buffer_text(&found->examples[i].id));
    assert_int_equal(found->count, count);
    assert_text(buffer_text(&list), examples);
    buffer_free(&list);
}

TEST(the_result_is_the_same_however_often_partitions_are_dealt)
{
    static const size_t limits[] = {SIZE_MAX, 20000, 1000};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct comparison comparison = {.max_examples = 3, .max_sorted = limits[i]};
        for (int id = 0; id < 50000; id++) {
            add(&comparison.a, id, 0);
            add(&comparison.b, 50099 - id, id % 1000 == 0);
        }
        assert_true(comparison.a.items[0].blocks.count > 0);
        run(&comparison);
        assert_int_equal(comparison.same, 49851);
        assert_tally(&comparison.differences[DIFFERENCE_MISSING], 100, "000000;000001;000002;");
        assert_tally(&comparison.differences[DIFFERENCE_EXTRA], 100, "050000;050001;050002;");
        assert_tally(&comparison.differences[DIFFERENCE_CHANGED], 49, "001099;002099;003099;");
        comparison_free(&comparison);
    }
}

TEST(copies_of_one_id_pair_off)
{
    struct comparison comparison = {.max_examples = 3, .max_sorted = 100};
    for (uint8_t content = 0; content < 20; content++)
        add(&comparison.a, 7, content);
    add(&comparison.b, 7, 99);
    add(&comparison.b, 7, 5);
    run(&comparison);
    assert_int_equal(comparison.same, 1);
    assert_tally(&comparison.differences[DIFFERENCE_MISSING], 18, "000007;");
    assert_tally(&comparison.differences[DIFFERENCE_EXTRA], 0, "");
    assert_tally(&comparison.differences[DIFFERENCE_CHANGED], 1, "000007;");
    comparison_free(&comparison);
}
