#include "broker/amqp/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/json/write.h"

#define MAX_NESTING 16

static const struct string_property {
    const char *name;
    amqp_flags_t flag;
    size_t offset;
} string_properties[] = {
#define PROPERTY(member, NAME)                                                                     \
    {.name = #member,                                                                              \
     .flag = AMQP_BASIC_##NAME##_FLAG,                                                             \
     .offset = offsetof(amqp_basic_properties_t, member)}
    PROPERTY(content_type, CONTENT_TYPE),
    PROPERTY(content_encoding, CONTENT_ENCODING),
    PROPERTY(message_id, MESSAGE_ID),
    PROPERTY(correlation_id, CORRELATION_ID),
    PROPERTY(type, TYPE),
    PROPERTY(app_id, APP_ID),
#undef PROPERTY
};

static bool is_string(const amqp_field_value_t *field)
{
    return field->kind == AMQP_FIELD_KIND_UTF8 || field->kind == AMQP_FIELD_KIND_BYTES;
}

/* The fewest digits that read back the same, and a whole number without an exponent. */
static bool write_real(struct buffer *out, double value, bool is_single)
{
    char text[32];
    if (!isfinite(value))
        return false;
    if (value > -1e18 && value < 1e18 && value == (double)(int64_t)value) {
        buffer_append_integer(out, (int64_t)value);
        return true;
    }
    for (int digits = 1; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    buffer_append(out, text_of(text));
    return true;
}

/* 1250 with two decimals is 12.50. */
static void write_decimal(struct buffer *out, amqp_decimal_t decimal)
{
    const int64_t value = (int32_t)decimal.value;
    char digits[UINT8_MAX + 16];
    const int whole = snprintf(digits, sizeof(digits), "%0*" PRId64, decimal.decimals + 1,
                               value < 0 ? -value : value) -
                      decimal.decimals;
    buffer_format(out, "%s%.*s%s%s", value < 0 ? "-" : "", whole, digits,
                  decimal.decimals > 0 ? "." : "", digits + whole);
}

static bool write_number(struct buffer *out, const amqp_field_value_t *field)
{
    switch (field->kind) {
#define INTEGER(KIND, member)                                                                      \
    case AMQP_FIELD_KIND_##KIND:                                                                   \
        buffer_append_integer(out, (int64_t)field->value.member);                                  \
        return true
        INTEGER(I8, i8);
        INTEGER(U8, u8);
        INTEGER(I16, i16);
        INTEGER(U16, u16);
        INTEGER(I32, i32);
        INTEGER(U32, u32);
        INTEGER(I64, i64);
#undef INTEGER
    case AMQP_FIELD_KIND_U64:
    case AMQP_FIELD_KIND_TIMESTAMP:
        buffer_format(out, "%" PRIu64, field->value.u64);
        return true;
    case AMQP_FIELD_KIND_DECIMAL:
        write_decimal(out, field->value.decimal);
        return true;
    case AMQP_FIELD_KIND_F32:
        return write_real(out, field->value.f32, true);
    case AMQP_FIELD_KIND_F64:
        return write_real(out, field->value.f64, false);
    default:
        return false;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING.
static enum json_type write_json(struct buffer *out, const amqp_field_value_t *field, int depth)
{
    if (is_string(field)) {
        json_write_string(out, text_of_bytes(field->value.bytes));
        return JSON_STRING;
    }
    if (field->kind == AMQP_FIELD_KIND_BOOLEAN) {
        buffer_append(out, field->value.boolean ? TEXT("true") : TEXT("false"));
        return JSON_BOOLEAN;
    }
    if (field->kind == AMQP_FIELD_KIND_ARRAY && depth < MAX_NESTING) {
        buffer_append_byte(out, '[');
        for (int i = 0; i < field->value.array.num_entries; i++) {
            json_write_separator(out);
            write_json(out, &field->value.array.entries[i], depth + 1);
        }
        buffer_append_byte(out, ']');
        return JSON_ARRAY;
    }
    if (field->kind == AMQP_FIELD_KIND_TABLE && depth < MAX_NESTING) {
        buffer_append_byte(out, '{');
        for (int i = 0; i < field->value.table.num_entries; i++) {
            json_write_key(out, text_of_bytes(field->value.table.entries[i].key));
            write_json(out, &field->value.table.entries[i].value, depth + 1);
        }
        buffer_append_byte(out, '}');
        return JSON_OBJECT;
    }
    if (write_number(out, field))
        return JSON_NUMBER;
    buffer_append(out, TEXT("null"));
    return JSON_NULL;
}

static void append_field(struct buffer *attributes, enum attribute_kind kind, struct text name,
                         const amqp_field_value_t *field)
{
    struct buffer json = {0};
    const enum json_type type = is_string(field) ? JSON_STRING : write_json(&json, field, 0);
    const struct text value =
        is_string(field) ? text_of_bytes(field->value.bytes) : buffer_text(&json);
    attribute_append(attributes,
                     (struct attribute){.kind = kind, .name = name, .type = type, .value = value});
    buffer_free(&json);
}

void fields_to_attributes(const amqp_basic_properties_t *properties, struct buffer *attributes)
{
    for (size_t i = 0; i < COUNT_OF(string_properties); i++) {
        const struct string_property *known = &string_properties[i];
        const amqp_bytes_t *value = (const void *)((const char *)properties + known->offset);
        if (properties->_flags & known->flag)
            attribute_append_string(attributes, ATTRIBUTE_PROPERTY, known->name,
                                    text_of_bytes(*value));
    }
    if (properties->_flags & AMQP_BASIC_TIMESTAMP_FLAG)
        append_field(
            attributes, ATTRIBUTE_PROPERTY, TEXT("timestamp"),
            &(amqp_field_value_t){.kind = AMQP_FIELD_KIND_U64, .value.u64 = properties->timestamp});
    if (properties->_flags & AMQP_BASIC_HEADERS_FLAG)
        for (int i = 0; i < properties->headers.num_entries; i++)
            append_field(attributes, ATTRIBUTE_HEADER,
                         text_of_bytes(properties->headers.entries[i].key),
                         &properties->headers.entries[i].value);
}

void fields_set_property(amqp_basic_properties_t *properties, struct attribute attribute)
{
    int64_t timestamp;
    if (text_is(attribute.name, "timestamp") && text_to_integer(attribute.value, &timestamp)) {
        properties->_flags |= AMQP_BASIC_TIMESTAMP_FLAG;
        properties->timestamp = (uint64_t)timestamp;
    }
    for (size_t i = 0; i < COUNT_OF(string_properties); i++) {
        const struct string_property *known = &string_properties[i];
        if (!text_is(attribute.name, known->name))
            continue;
        properties->_flags |= known->flag;
        *(amqp_bytes_t *)(void *)((char *)properties + known->offset) =
            bytes_of_text(attribute.value);
    }
}

const amqp_field_value_t *fields_find(amqp_table_t table, struct text name, uint8_t kind)
{
    for (int i = 0; i < table.num_entries; i++)
        if (table.entries[i].value.kind == kind &&
            text_equal(text_of_bytes(table.entries[i].key), name))
            return &table.entries[i].value;
    return NULL;
}

struct text fields_find_string(amqp_table_t table, struct text name)
{
    const amqp_field_value_t *found = fields_find(table, name, AMQP_FIELD_KIND_UTF8);
    return found != NULL ? text_of_bytes(found->value.bytes) : (struct text){0};
}

amqp_field_value_t fields_value(enum json_type type, struct text value)
{
    int64_t number;
    if (type == JSON_NUMBER && text_to_integer(value, &number))
        return (amqp_field_value_t){.kind = AMQP_FIELD_KIND_I64, .value.i64 = number};
    if (type == JSON_BOOLEAN)
        return (amqp_field_value_t){.kind = AMQP_FIELD_KIND_BOOLEAN,
                                    .value.boolean = text_is(value, "true")};
    return (amqp_field_value_t){.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = bytes_of_text(value)};
}

amqp_table_entry_t fields_entry(const char *name, enum json_type type, const char *value)
{
    return (amqp_table_entry_t){.key = amqp_cstring_bytes(name),
                                .value = fields_value(type, text_of(value))};
}

amqp_table_entry_t fields_priority(int32_t priority)
{
    return (amqp_table_entry_t){.key = amqp_cstring_bytes("x-priority"),
                                .value = {.kind = AMQP_FIELD_KIND_I32, .value.i32 = priority}};
}
