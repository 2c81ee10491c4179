/* A query as a filter. A filter ignores case and more, so each result is compared again. No I/O. */
#include "common/json/write.h"
#include "engine/meilisearch/parts.h"

/* The engine cuts longer values short before it indexes them. */
#define LONGEST_VALUE 200

/* Escapes in a filter mean different things from version to version, so none is written. */
static bool can_be_quoted(struct text value)
{
    for (size_t at = 0; at < value.size; at++)
        if ((uint8_t)value.data[at] < ' ' || value.data[at] == '"' || value.data[at] == '\\')
            return false;
    return text_trim(value).size > 0 && value.size <= LONGEST_VALUE;
}

/* A value that cannot be quoted matches every document that has the field. */
static void append_condition(const struct member *field, struct buffer *filter, struct arena *arena)
{
    const struct text wanted = member_decode(field->value, arena);
    buffer_format(filter, "%s\"%s\"", filter->size > 0 ? " AND " : "", field->decoded.data);
    if (can_be_quoted(wanted))
        buffer_format(filter, " = \"%s\"", wanted.data);
    else
        buffer_append(filter, TEXT(" EXISTS"));
}

/* Tombstones are all read, since their index has no filterable fields. */
void filter_encode(const struct query *query, const char *primary_key, struct buffer *body)
{
    struct arena arena = {0};
    struct buffer filter = {0}, fields = {0};
    json_write_string(&fields, text_of(primary_key));
    MEMBERS_EACH (field, &arena, query->fields) {
        append_condition(field, &filter, &arena);
        buffer_format(&fields, ",%.*s", (int)field->key.size, field->key.data);
    }
    if (query->expired_at == 0)
        json_write_string_member(body, "filter", buffer_text(&filter));
    else
        buffer_append(&fields, TEXT(",\"" TOMBSTONE_EXPIRY "\""));
    buffer_format(body, ",\"fields\":[%s]", buffer_string(&fields));
    buffer_free(&filter);
    buffer_free(&fields);
    arena_free(&arena);
}

struct comparison {
    const struct member *wanted;
    bool found;
    struct buffer for_wanted, for_stored; /* Scratch for unquoting. */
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
            !text_equal(text_first(text_after(field, !is_first), key.size), key))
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
    comparison->found |=
        value.type >= JSON_BOOLEAN && value.type <= JSON_STRING &&
        leads_to(path, depth, comparison->wanted->decoded, &comparison->for_stored) &&
        text_equal(comparable(value, &comparison->for_stored),
                   comparable(comparison->wanted->value, &comparison->for_wanted));
}

bool filter_accepts(const struct query *query, const struct member *fields, struct text document)
{
    int64_t expires_at;
    if (query->expired_at != 0)
        return member_integer(document, TOMBSTONE_EXPIRY, &expires_at) &&
               expires_at < query->expired_at;
    struct comparison comparison = {.wanted = fields, .found = true};
    const struct json_scan how = {
        .visit = compare_value, .context = &comparison, .depth = JSON_MAX_DEPTH};
    for (; comparison.found && comparison.wanted->name != NULL; comparison.wanted++) {
        comparison.found = false;
        json_scan(document, &how, NULL);
    }
    buffer_free(&comparison.for_wanted);
    buffer_free(&comparison.for_stored);
    return comparison.found;
}
