#include "model/error_kind.h"
#include "unit.h"

static void expect(const char *error, const char *kind)
{
    struct buffer out = {0};
    error_kind_append(&out, text_of(error));
    assert_text(buffer_text(&out), kind);
    buffer_free(&out);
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
