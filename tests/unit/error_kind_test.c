#include "model/error_kind.h"
#include "unit.h"

static void expect(const char *error, const char *kind)
{
    struct buffer out = {0};
    error_kind_append(&out, text_of(error));
    assert_text(buffer_text(&out), kind);
    buffer_free(&out);
}

static void expect_logged(const char *error, const char *kind)
{
    const struct error logged = error_kind_of_refusal(text_of(error));
    assert_string_equal(logged.text, kind);
}

static void expect_outage(const char *error, const char *kind)
{
    const struct error logged = error_kind_of_outage(text_of(error));
    assert_string_equal(logged.text, kind);
}

TEST(a_logged_error_shows_no_value)
{
    expect_logged("400 mapper_parsing_exception: failed to parse field [age] of type [long] in "
                  "document with id '7'. Preview of field's value: 'Jane': For input: \"Jane\"",
                  "400 mapper_parsing_exception: failed to parse field [age] of type [long] in "
                  "document with id *");
    expect_logged("500 find_match: Unable to find match for dissect pattern: %{a} "
                  "against source: Jane Doe",
                  "500 find_match: Unable to find match for dissect pattern: *");
    expect_logged("500 fail_processor_exception: Jane Doe has not agreed",
                  "500 fail_processor_exception: *");
    expect_logged("400 parse_exception: failed to parse date field [Jane] with format [x]",
                  "400 parse_exception: failed to parse date field *");
    expect_logged("invalid_document_geo_field: Could not parse latitude in the document with the "
                  "id: `7`. Was expecting a finite number but instead got `\"Jane\"`.",
                  "invalid_document_geo_field: Could not parse latitude in the document with the "
                  "id: *.");
    expect_logged("line 3: item 0: the op \"Jane\" is not index",
                  "line 3: item 0: the op * is not index");
    expect_logged("GET http://shop/users/Jane: HTTP 400", "GET *: HTTP 400");
}

TEST(a_logged_outage_lacks_only_the_request)
{
    static const char plain[] = "Failed to connect to 10.0.0.7 port 9200 after 0 ms";
    expect_outage(plain, plain);
    expect_outage(
        "503 unavailable_shards_exception: [a][0] primary shard is not active, request: "
        "[BulkShardRequest [[a][0]] containing [index {[a][7], source[{\"b\":\"Jane\"}]}]]",
        "503 unavailable_shards_exception: [a][0] primary shard is not active, request: "
        "[BulkShardRequest [[a][0]] containing [*");
}

TEST(ids_and_values_give_way_and_names_stay)
{
    expect("400 document_parsing_exception: [1:7] failed to parse field [address2] of type [long] "
           "in document with id 'it's'. Preview of field's value: 'x': Value [x] is no number",
           "400 document_parsing_exception: * failed to parse field [address2] of type [long] in "
           "document with id *");
    expect(
        "400 x: mapping set to strict, dynamic introduction of [n] within [_doc] is not allowed",
        "400 x: mapping set to strict, dynamic introduction of [n] within [_doc] is not allowed");
    expect("409 x: [a[1]]: version conflict, current version [5]",
           "409 x: *: version conflict, current version *");
    expect(
        "400 x: one immense term in field=\"title\" (over 32766), begins '[120, 1]...', got 40000",
        "400 x: one immense term in field=\"title\" (over *), begins *, got *");
    expect("x: The `_geo` field in the document with the id: `7` is not an object.",
           "x: The `_geo` field in the document with the id: * is not an object.");
    expect("x: Document doesn't have a `id` attribute: `{\"a\":\"`\"}`.",
           "x: Document doesn't have a `id` attribute: *.");
    expect("element 12: the op \"a \"b\" c\" is not index", "element *: the op * is not index");
    expect("no id: {/items/0/id} has no value", "no id: {/items/0/id} has no value");
    expect("rule 2 says park", "rule 2 says park");
    expect("HTTP 403 from http://shop/p/abc for a@b.example", "HTTP 403 from * for *");
    expect("500 x: bad sku AB-12, price 1.5.", "500 x: bad sku *, price *.");
    expect("the id \"cut off in the mid", "the id *");
    expect("a\nb \xff", "a*b *");
    expect("", "");
}

TEST(every_error_fits_its_kind)
{
    static const char *const pieces[] = {
        " ",
        "\"",
        "'",
        "`",
        "[",
        "]",
        "*",
        "field",
        "a",
        "1",
        ".",
        "=",
        "\n",
        "\xc3",
        "\xa9",
        "(",
        "in document with id ",
    };
    uint64_t random = 1;
    for (size_t round = 0; round < 20000; round++) {
        struct buffer error = {0}, kind = {0};
        for (size_t i = 0; i < round % 12; i++) {
            random = text_hash(TEXT("next"), random);
            buffer_append(&error, text_of(pieces[(random >> 20) % COUNT_OF(pieces)]));
        }
        error_kind_append(&kind, buffer_text(&error));
        if (!text_matches(buffer_text(&error), buffer_text(&kind)))
            fail_msg("<%s> does not fit <%s>", buffer_string(&error), buffer_string(&kind));
        buffer_free(&error);
        buffer_free(&kind);
    }
}
