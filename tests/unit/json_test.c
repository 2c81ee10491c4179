#include "common/base/arena.h"
#include "common/json/keys.h"
#include "common/json/scan.h"
#include "common/json/write.h"
#include "unit.h"

static const struct json_scan strict = {.strict = true};

TEST(valid_json_is_accepted)
{
    static const char *const texts[] = {
        "{}",
        " [ ] ",
        "7",
        "-0.5e+3 ",
        "\"a\"",
        "null",
        "{\"a\":\"\\u0000\"}",
        "\"\\ud83d\\uDE00\"",
        "\"\\\\ud800\"",
        "\"\xF4\x8F\xBF\xBF\"",
        "{\"a\":{\"a\":1},\"b\":{\"a\":1}}",
        "1e400",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!json_scan(text_of(texts[i]), &strict, NULL))
            fail_msg("refused: %s", texts[i]);
}

TEST(a_fault_has_its_place_and_cause_even_where_yajl_sees_none)
{
    static const char *const cases[][2] = {
        {"\"\xC0\x80\"", "line 1, column 2: the byte C0"},
        {"\"\xED\xA0\x80\"", "column 2: the byte ED"},
        {"\"\xF4\x90\x80\x80\"", "column 2: the byte F4"},
        {"\"a\\ud800\"", "column 3: a \\u escape is half"},
        {"\"\\udc00\"", "column 2: a \\u escape is half"},
        {"\"\\ud800\\u0041\"", "column 2: a \\u escape is half"},
        {"{\"\\ud800\":1}", "column 3: a \\u escape is half"},
        {"{\v}", "column 2: a control character"},
        {"{}\f", "column 3: trailing garbage"},
        {"{} \"abc", "column 4: trailing garbage"},
        {"{}{}", "trailing garbage"},
        {"{\"a\":1,\n \"\\u0061\":2}", "line 2, column 2: the key \"\\u0061\" is repeated"},
        {"{\"a\":\r\n[1,]}", "line 2, column 4: JSON allows no comma before \"]\""},
        {"{\"a\":\"x\ny\"}", "line 1"},
        {"{\"a\":1", "column 7: it ends too early"},
        {"[01]", "line 1"},
        {"NaN", "line 1, column 1: unexpected \"NaN\""},
        {"{\"a\": nan, \"b\":1}", "column 7: unexpected \"nan\""},
        {"[1,,\"secret\"]", "column 4: unexpected \",\""},
        {"// all\n[1]", "line 1, column 1: JSON allows no comment, such as \"// all\""},
        {" \n", "it is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct json_fault fault;
        struct error error;
        if (json_scan(text_of(cases[i][0]), &strict, &fault))
            fail_msg("accepted: %s", cases[i][0]);
        json_fault_describe(&fault, text_of(cases[i][0]), (struct json_place){1, 1}, &error);
        assert_contains(error.text, cases[i][1]);
    }
}

static bool nested_is_accepted(size_t depth)
{
    struct buffer json = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        buffer_append_byte(&json, i < depth ? '[' : ']');
    const bool accepted = json_scan(buffer_text(&json), &strict, NULL);
    buffer_free(&json);
    return accepted;
}

TEST(nesting_ends_at_100)
{
    assert_true(nested_is_accepted(100));
    assert_false(nested_is_accepted(101));
}

TEST(keys_that_look_alike_are_told_apart)
{
    assert_true(json_scan(TEXT("{\"a1bcd\":0,\"a2bcd\":0,\"\":0}"), &strict, NULL));
    assert_false(json_scan(TEXT("{\"a1bcd\":0,\"a2bcd\":0,\"a1bcd\":0}"), &strict, NULL));
}

TEST(a_repeat_is_found_among_many_keys)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '{');
    for (int i = 0; i < 70000; i++)
        buffer_format(&json, "\"k%d\":0,", i);
    const size_t size = json.size;
    buffer_append(&json, TEXT("\"k70000\":0}"));
    assert_true(json_scan(buffer_text(&json), &strict, NULL));
    json.size = size;
    buffer_append(&json, TEXT("\"\\u006b5\":0}"));
    assert_false(json_scan(buffer_text(&json), &strict, NULL));
    buffer_free(&json);
}

TEST(a_value_is_the_bytes_as_written)
{
    const struct text json = TEXT("{\"a\" : [ 1,{\"b\":2} ] , \"b\":\t1.50,\"\\u0063\":\"x\\ny\"}");
    struct buffer scratch = {0};
    assert_text(json_member(json, "a").raw, "[ 1,{\"b\":2} ]");
    assert_text(json_member(json, "b").raw, "1.50");
    assert_text(json_text(json_member(json, "c"), &scratch), "x\ny");
    assert_int_equal(json_member(json, "d").type, JSON_ABSENT);
    buffer_free(&scratch);
}

TEST(any_bytes_can_be_written_as_a_string)
{
    struct buffer out = {0};
    json_write_string(&out, TEXT("a\"\\\n\0\x1B\xC3\xA9\xE9"));
    assert_text(buffer_text(&out), "\"a\\\"\\\\\\n\\u0000\\u001b\xC3\xA9\\ufffd\"");
    out.size = 0;
    json_write_one_line(&out, TEXT("{\r\n\"a\":\"\\n\"\n}"));
    assert_text(buffer_text(&out), "{  \"a\":\"\\n\" }");
    buffer_free(&out);
}

/* Each @ becomes `length` digits. */
static struct text stretch(struct text pattern, size_t length, struct buffer *out)
{
    out->size = 0;
    for (size_t at = 0; at < pattern.size; at++)
        for (size_t i = 0; i < (pattern.data[at] == '@' ? length : 1); i++)
            buffer_append_byte(out, (char)(pattern.data[at] == '@' ? '7' : pattern.data[at]));
    return buffer_text(out);
}

/* Long strings are not shown to yajl. A fault lies where the second text of its case ends. */
TEST(the_length_of_a_string_changes_nothing)
{
    static const char *const cases[][2] = {
        {"{\"@\":\"@\",\"@x\":[\"@\",@,\"@\"],\"z\":\"@\\\"@\"}", NULL},
        {"[\"@\\\\\",\"@\xC3\xA9@\"]", NULL},
        {"{\"@a\":1,\"@\\u0061\":2}", "{\"@a\":1,"},
        {"{\"@\":\"@\",\"@\":2}", "{\"@\":\"@\","},
        {"[\"@\",\"@\\ud800@\"]", "[\"@\",\"@"},
        {"[\"@\",\"@\xFF@\"]", "[\"@\",\"@"},
        {"[\"a\",@x@,\"b\"]", "[\"a\",@"},
        {"[\"@\",]", "[\"@\","},
        {"[\"@\",\"@", "[\"@\",\"@"},
        {"[\"@\t@\"]", ""},
        {"[\"@\\x@\"]", ""},
        {"{} \"@\"", ""},
    };
    struct buffer json = {0}, before = {0};
    struct json_fault fault;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t length = 1; length < 200; length++) {
            const bool valid =
                json_scan(stretch(text_of(cases[i][0]), length, &json), &strict, &fault);
            if (valid != (cases[i][1] == NULL))
                fail_msg("%s, at length %zu", cases[i][0], length);
            if (text_of(cases[i][1]).size > 0)
                assert_int_equal(fault.offset, stretch(text_of(cases[i][1]), length, &before).size);
        }
    }
    assert_int_equal(json_member(stretch(text_of(cases[0][0]), 150, &json), "z").raw.size, 304);
    buffer_free(&json);
    buffer_free(&before);
}

/* Anyone can find these, and in one slot a million of them would take hours. */
TEST(keys_that_collide_in_the_public_hash_are_spread_out)
{
    enum {
        SLOTS = 1024,
        KEYS = 200
    };
    struct json_keys keys;
    struct arena arena = {0};
    bool taken[SLOTS] = {0};
    size_t slots = 0;
    json_keys_init(&keys);
    for (int number = 0; keys.count < KEYS; number++) {
        const struct text written = text_of(arena_format(&arena, "\"k%dk\"", number));
        const struct text key = {.data = written.data + 1, .size = written.size - 2};
        if (text_hash(key, 0) % SLOTS == 0)
            json_keys_push(&keys, written, key);
    }
    assert_int_equal(json_keys_pop(&keys, 0).size, 0);
    for (size_t i = 0; i < KEYS; i++) {
        slots += !taken[keys.keys[i].hash % SLOTS];
        taken[keys.keys[i].hash % SLOTS] = true;
    }
    assert_true(slots > KEYS / 2);
    json_keys_free(&keys);
    arena_free(&arena);
}
