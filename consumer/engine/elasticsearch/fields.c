/* Whether a term query on a field finds exactly the documents with that value. On text it would
 * find those with that word, and on an ip field 0.0.0.0/0 would find them all. No I/O. */
#include "common/net/url.h"
#include "engine/elasticsearch/parts.h"

#define EXACT_TYPES                                                                                \
    "keyword long integer short byte unsigned_long double boolean version flattened flat_object "  \
    "_id"

struct reading {
    struct text field;
    enum field_match match;
    struct error *error;
    struct buffer scratch;
};

void fields_append_path(struct buffer *path, struct text index, struct text field)
{
    buffer_append_byte(path, '/');
    url_append_escaped(path, index);
    buffer_append(path, TEXT("/_field_caps?fields="));
    url_append_escaped(path, field);
}

/* The shape is {"fields": {"a.b": {"keyword": {"searchable": true}}, "a": {"object": ...}}}. */
static void read_type(void *context, const struct json_step *path, size_t depth,
                      struct json_value value)
{
    struct reading *reading = context;
    if (depth != 3 || !json_says(path[0].key, TEXT("fields")) || reading->match == FIELD_INEXACT)
        return;
    const struct text type = json_unquote(path[2].key, &reading->scratch);
    if (!json_says(path[1].key, reading->field) && !text_is(type, "nested"))
        return;
    const bool is_searchable = text_is(json_member(value.raw, "searchable").raw, "true");
    const bool is_exact = text_is_among(type, EXACT_TYPES);
    reading->match = is_searchable && is_exact ? FIELD_EXACT : FIELD_INEXACT;
    error_set(reading->error,
              "where cannot match the field %.*s exactly: it is mapped as %.*s%s; name a keyword, "
              "a number or a boolean%s",
              TEXT_ARGS(reading->field), TEXT_ARGS(type), is_exact ? " and not indexed" : "",
              text_is(type, "text") ? ", such as its subfield .keyword" : "");
}

enum field_match fields_read_reply(struct text reply, struct text field, struct error *error)
{
    struct reading reading = {field, FIELD_UNKNOWN, .error = error};
    json_scan(reply, &(struct json_scan){read_type, &reading, .depth = 3}, NULL);
    buffer_free(&reading.scratch);
    return reading.match;
}
