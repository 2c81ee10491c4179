#include "broker/amqp/fields.h"
#include "unit.h"

#include <stdlib.h>

static void assert_header(amqp_field_value_t value, const char *expected)
{
    amqp_table_entry_t entry = {amqp_cstring_bytes("key"), value};
    const amqp_basic_properties_t properties = {AMQP_BASIC_HEADERS_FLAG, .headers = {1, &entry}};
    struct buffer attributes = {0}, found = {0};
    fields_to_attributes(&properties, &attributes);
    struct message *message = message_create(buffer_text(&attributes), TEXT(""), 0);
    buffer_append(&found, message_attribute(message, ATTRIBUTE_HEADER, TEXT("key")).value);
    assert_string_equal(buffer_string(&found), expected);
    free(message);
    buffer_free(&attributes);
    buffer_free(&found);
}

#define HEADER(kind, ...) ((amqp_field_value_t){AMQP_FIELD_KIND_##kind, {__VA_ARGS__}})

TEST(twelve_is_the_same_id_in_every_type_of_header)
{
    const amqp_field_value_t twelves[] = {
        HEADER(I8, .i8 = 12),
        HEADER(U8, .u8 = 12),
        HEADER(I16, .i16 = 12),
        HEADER(U16, .u16 = 12),
        HEADER(I32, .i32 = 12),
        HEADER(U32, .u32 = 12),
        HEADER(I64, .i64 = 12),
        HEADER(U64, .u64 = 12),
        HEADER(TIMESTAMP, .u64 = 12),
        HEADER(F32, .f32 = 12),
        HEADER(F64, .f64 = 12),
        HEADER(DECIMAL, .decimal = {0, 12}),
        HEADER(UTF8, .bytes = amqp_cstring_bytes("12")),
        HEADER(BYTES, .bytes = amqp_cstring_bytes("12")),
    };
    for (size_t i = 0; i < COUNT_OF(twelves); i++)
        assert_header(twelves[i], "12");
}

TEST(other_numbers_are_written_as_people_write_them)
{
    assert_header(HEADER(DECIMAL, .decimal = {2, 1250}), "12.50");
    assert_header(HEADER(DECIMAL, .decimal = {3, (uint32_t)-5}), "-0.005");
    assert_header(HEADER(F32, .f32 = 0.1F), "0.1");
    assert_header(HEADER(F32, .f32 = 16777216), "16777216");
    assert_header(HEADER(F64, .f64 = 1760000000000000), "1760000000000000");
    assert_header(HEADER(U64, .u64 = UINT64_MAX), "18446744073709551615");
}
