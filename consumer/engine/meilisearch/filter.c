#include "engine/meilisearch/filter.h"

#include "common/json/scan.h"
#include "common/json/write.h"
#include "engine/read.h"

/* The engine cuts longer values short before it indexes them. */
#define LONGEST_VALUE 200

struct encoding {
    struct buffer filter, fields, scratch[2];
};

/* Escapes in a filter mean different things from version to version, so none is written. */
static bool can_be_quoted(struct text value)
{
    for (size_t at = 0; at < value.size; at++)
        if ((uint8_t)value.data[at] < ' ' || value.data[at] == '"' || value.data[at] == '\\')
            return false;
    return text_trim(value).size > 0 && value.size <= LONGEST_VALUE;
}

static void append_quoted(struct buffer *out, struct text text)
{
    buffer_append_byte(out, '"');
    buffer_append(out, text);
    buffer_append_byte(out, '"');
}

static void encode_condition(void *context, const struct json_step *path, size_t depth,
                             struct json_value value)
{
    struct encoding *encoding = context;
    if (depth != 1)
        return;
    const struct text wanted = json_text(value, &encoding->scratch[0]);
    buffer_append(&encoding->filter, encoding->filter.size > 0 ? TEXT(" AND ") : TEXT(""));
    append_quoted(&encoding->filter, json_unquote(path[0].key, &encoding->scratch[1]));
    buffer_append(&encoding->filter, can_be_quoted(wanted) ? TEXT(" = ") : TEXT(" EXISTS"));
    if (can_be_quoted(wanted))
        append_quoted(&encoding->filter, wanted);
    buffer_append_byte(&encoding->fields, ',');
    buffer_append(&encoding->fields, path[0].key);
}

/* Tombstones are all read, since their index has no settings. */
void query_filter_encode(const struct query *query, const char *primary_key, struct buffer *body)
{
    struct encoding encoding = {0};
    json_scan(query->fields, &(struct json_scan){encode_condition, &encoding, .depth = 1}, NULL);
    if (query->expired_at == 0)
        json_write_string_member(body, "filter", buffer_text(&encoding.filter));
    json_write_raw_member(body, "fields", TEXT("["));
    json_write_string(body, text_of(primary_key));
    buffer_append(body, query->expired_at == 0 ? buffer_text(&encoding.fields)
                                               : TEXT(",\"" TOMBSTONE_EXPIRY "\""));
    buffer_append_byte(body, ']');
    buffer_free(&encoding.filter);
    buffer_free(&encoding.fields);
    buffer_free(&encoding.scratch[0]);
    buffer_free(&encoding.scratch[1]);
}

struct comparison {
    struct text document, field;
    struct json_value wanted;
    bool found, all_found;
    struct buffer scratch[3];
};

/* The keys a, b.c and the keys a.b, c both lead to the field a.b.c, through any arrays. */
static bool leads_to(const struct json_step *path, size_t depth, struct text field,
                     struct buffer *scratch)
{
    bool is_first = true;
    for (size_t i = 0; i < depth; i++) {
        if (path[i].key.size == 0)
            continue;
        const struct text key = json_unquote(path[i].key, scratch);
        const size_t size = key.size + !is_first;
        if (field.size < size || (!is_first && field.data[0] != '.') ||
            !text_equal((struct text){field.data + !is_first, key.size}, key))
            return false;
        field = text_after(field, size);
        is_first = false;
    }
    return field.size == 0;
}

/* 5, 5.0 and "5" are one value, and so are 1.5 and 1.50. */
static struct text comparable(struct json_value value, struct buffer *scratch)
{
    struct text text = json_text(value, scratch);
    if (value.type != JSON_NUMBER || !text_has(text, '.') || text_has(text, 'e') ||
        text_has(text, 'E'))
        return text;
    while (text.data[text.size - 1] == '0')
        text.size--;
    text.size -= text.data[text.size - 1] == '.';
    return text;
}

static void compare_value(void *context, const struct json_step *path, size_t depth,
                          struct json_value value)
{
    struct comparison *comparison = context;
    comparison->found |= value.type >= JSON_BOOLEAN && value.type <= JSON_STRING &&
                         leads_to(path, depth, comparison->field, &comparison->scratch[1]) &&
                         text_equal(comparable(value, &comparison->scratch[1]),
                                    comparable(comparison->wanted, &comparison->scratch[2]));
}

static void compare_field(void *context, const struct json_step *path, size_t depth,
                          struct json_value wanted)
{
    struct comparison *comparison = context;
    if (depth != 1)
        return;
    comparison->field = json_unquote(path[0].key, &comparison->scratch[0]);
    comparison->wanted = wanted;
    comparison->found = false;
    json_scan(comparison->document,
              &(struct json_scan){compare_value, comparison, .depth = JSON_MAX_DEPTH}, NULL);
    comparison->all_found &= comparison->found;
}

bool query_filter_accepts(const struct query *query, struct text document)
{
    int64_t expires_at;
    if (query->expired_at != 0)
        return text_to_integer(json_member(document, TOMBSTONE_EXPIRY).raw, &expires_at) &&
               expires_at < query->expired_at;
    struct comparison comparison = {document, .all_found = true};
    json_scan(query->fields, &(struct json_scan){compare_field, &comparison, .depth = 1}, NULL);
    for (size_t i = 0; i < COUNT_OF(comparison.scratch); i++)
        buffer_free(&comparison.scratch[i]);
    return comparison.all_found;
}
