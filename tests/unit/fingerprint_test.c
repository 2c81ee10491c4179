#include "common/json/hash.h"
#include "model/fingerprint.h"
#include "stages/stamp.h"
#include "unit.h"
#include "verify/equality.h"

/* Those in one row say the same. */
static const char *const documents[][3] = {
    {"{}", " { } "},
    {"{\"a\":1,\"b\":[2,{\"c\":3,\"d\":4}]}", "{ \"b\" : [2, {\"d\":4,\"c\":3}],\n\"a\":1}"},
    {"{\"a\":1,\"b\":[{\"c\":3,\"d\":4},2]}"},
    {"{\"a\":1,\"b\":[2,{\"c\":4,\"d\":3}]}"},
    {"{\"a\":\"\xc3\xa9/\"}", "{\"\\u0061\":\"\\u00e9\\/\"}"},
    {"{\"a\":100}", "{\"a\":1e2}", "{\"a\":100.00}"},
    {"{\"a\":\"100\"}"},
    {"{\"a\":\"1e2\"}"},
    {"{\"a\":-100}"},
    {"{\"a\":1.5}", "{\"a\":1.50}", "{\"a\":0.15E+1}"},
    {"{\"a\":15}"},
    {"{\"a\":0}", "{\"a\":-0}", "{\"a\":0.0e5}"},
    {"{\"a\":9007199254740992}"},
    {"{\"a\":9007199254740993}"},
    {"{\"a\":null}"},
    {"{\"a\":\"null\"}"},
    {"{\"a\":true}"},
    {"{\"a\":false}"},
    {"{\"a\":\"\"}"},
    {"{\"\":\"a\"}"},
    {"{\"a\":[]}"},
    {"{\"a\":{}}"},
    {"{\"a\":[[]]}"},
    {"{\"a\":[[],[]]}"},
    {"{\"a\":[[1],2]}"},
    {"{\"a\":[1,[2]]}"},
    {"{\"a\":[1,1]}"},
    {"{\"a\":[2,2]}"},
    {"{\"a\":{\"b\":1}}"},
    {"{\"b\":{\"a\":1}}"},
    {"{\"a\":{},\"b\":1}"},
    {"{\"ab\":\"c\"}"},
    {"{\"a\":\"bc\"}"},
};

TEST(a_hash_tells_apart_just_what_verify_does)
{
    for (size_t i = 0; i < 3 * COUNT_OF(documents); i++) {
        for (size_t j = 0; j < 3 * COUNT_OF(documents); j++) {
            const struct text a = text_of(documents[i / 3][i % 3]),
                              b = text_of(documents[j / 3][j % 3]);
            if (a.size == 0 || b.size == 0)
                continue;
            assert_int_equal(json_hash(a, NULL, 0) == json_hash(b, NULL, 0), i / 3 == j / 3);
            assert_int_equal(equality_values_agree(json_object(a), json_object(b)), i / 3 == j / 3);
        }
    }
}

static const struct operation usual = {
    .kind = OPERATION_INDEX, .index = {"a", 1}, .id = {"7", 1}, .document = {"{\"n\":1}", 7}};

static int64_t stamp(struct operation write, const char *document,
                     struct fingerprint_settings settings)
{
    struct stamper stamper;
    struct arena arena = {0};
    const struct sink_settings sink = {0};
    settings.field = "f";
    if (document != NULL)
        write.document = text_of(document);
    stamper_open(&stamper, &sink, &settings);
    write = stamper_stamp(&stamper, &write, &arena);
    assert_true(json_scan(write.document, &(struct json_scan){.strict = true}, NULL));
    assert_int_not_equal(json_member(write.document, "f").type, JSON_ABSENT);
    assert_int_equal(fingerprint_read(write.document, "f"), write.fingerprint);
    stamper_close(&stamper);
    arena_free(&arena);
    return write.fingerprint;
}

/* Another value would have every user's documents written, and embedded, again. */
TEST(a_fingerprint_stays_the_same_in_later_releases)
{
    assert_int_equal(stamp(usual, "{\"n\":[1.5,\"some longer text\",null]}",
                           (struct fingerprint_settings){.salt = "s"}),
                     0x4edc7cb413b21837);
}

TEST(a_fingerprint_in_the_message_is_replaced)
{
    const struct fingerprint_settings none = {0};
    assert_int_equal(stamp(usual, "{\"f\":5,\"n\":1}", none), stamp(usual, NULL, none));
    assert_int_equal(stamp(usual, "{\"\\u0066\":5,\"n\":1}", none), stamp(usual, NULL, none));
    assert_int_not_equal(stamp(usual, "{\"n\":{\"f\":5}}", none),
                         stamp(usual, "{\"n\":{\"f\":6}}", none));
    assert_int_equal(stamp(usual, " {\n} ", none), stamp(usual, "{\"f\":null}", none));
}

TEST(a_fingerprint_covers_where_and_how_the_document_is_written)
{
    const struct fingerprint_settings none = {0};
    struct operation others[] = {usual, usual, usual, usual, usual};
    others[0].id = others[1].routing = others[2].pipeline = TEXT("8");
    others[3].version_field = "v";
    others[4].kind = OPERATION_UPDATE;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_not_equal(stamp(others[i], NULL, none), stamp(usual, NULL, none));
    assert_int_equal(stamp(others[3], "{\"v\":1}", none), stamp(others[3], "{\"v\":2}", none));
    assert_int_equal(stamp(others[4], "{}", none), NO_FINGERPRINT);
}

TEST(a_field_that_is_ignored_no_longer_is_written_again)
{
    const struct fingerprint_settings ignoring = {.ignore = {(const char *[]){"*.at"}, 1}};
    assert_int_equal(stamp(usual, "{\"n\":{\"at\":1}}", ignoring),
                     stamp(usual, "{\"n\":{}}", ignoring));
    assert_int_not_equal(stamp(usual, "{\"n\":{\"at\":1}}", ignoring),
                         stamp(usual, "{\"n\":{}}", (struct fingerprint_settings){0}));
}
