/* Whether a term query on a field finds exactly the documents with that value. On text such a query
 * finds those with that word, and on an ip field 0.0.0.0/0 finds them all. No I/O. */
#include <inttypes.h>

#include "engine/elasticsearch/parts.h"

#define EXACT_TYPES                                                                                \
    "keyword long integer short byte unsigned_long double boolean version flattened flat_object "  \
    "_id"

struct engine_request fields_request(const char *index, const char *field)
{
    return request_make("GET", "/{}/_field_caps?fields={}", index, field);
}

static bool check_type(const char *field, const struct member *type, struct error *error)
{
    const bool is_exact = text_is_among(text_of(type->name), EXACT_TYPES);
    return (is_exact && member_is_true(type->value.raw, "searchable")) ||
           FAIL(error,
                "where cannot match the field %.200s exactly: it is mapped as %s%s; name a "
                "keyword, a number or a boolean%s",
                field, type->name, is_exact ? " and not indexed" : "",
                strcmp(type->name, "text") == 0 ? ", such as its subfield .keyword" : "");
}

/* The shape is {"fields": {"a.b": {"keyword": {"searchable": true}}, "a": {"object": ...}}}. The
 * field's parents are listed too, and a term query does not see into one that is nested. */
enum field_match fields_read_reply(const struct engine_reply *reply, const char *field,
                                   struct error *error)
{
    enum field_match match = FIELD_UNKNOWN;
    MEMBERS_EACH (listed, reply->arena, json_member(reply->body, "fields").raw)
        MEMBERS_EACH (type, reply->arena, listed->value.raw)
            if (match != FIELD_INEXACT &&
                (json_says(listed->key, text_of(field)) || strcmp(type->name, "nested") == 0))
                match = check_type(field, type, error) ? FIELD_EXACT : FIELD_INEXACT;
    return match;
}

struct engine_request fields_request_limits(const char *index, const struct member *fields)
{
    struct buffer names = {0};
    for (; fields->name != NULL; fields++)
        buffer_format(&names, "%s%s", names.size > 0 ? "," : "", fields->decoded.data);
    const struct engine_request request =
        request_make("GET", "/{}/_mapping/field/{}", index, buffer_string(&names));
    buffer_free(&names);
    return request;
}

/* As the engine counts: in UTF-16, where a character of four bytes is two. */
static int64_t count_characters(struct text text)
{
    int64_t count = 0;
    for (size_t at = 0; at < text.size; at++)
        count += (((uint8_t)text.data[at] & 0xC0) != 0x80) + ((uint8_t)text.data[at] >= 0xF0);
    return count;
}

/* The shape is {"INDEX": {"mappings": {"a.b": {"mapping": {"b": {"ignore_above": 256}}}}}}. */
bool fields_check_limits(const struct engine_reply *reply, const struct member *fields,
                         struct error *error)
{
    const struct member *indexes = members_list(reply->arena, reply->body);
    for (; fields->name != NULL; fields++) {
        const int64_t length = count_characters(member_decode(fields->value, reply->arena));
        for (const struct member *index = indexes; index->name != NULL; index++) {
            const struct text listed =
                json_find_member(json_member(index->value.raw, "mappings").raw, fields->decoded)
                    .raw;
            const struct member *field =
                members_list(reply->arena, json_member(listed, "mapping").raw);
            int64_t limit;
            if (member_integer(field->value.raw, "ignore_above", &limit) && length > limit)
                return FAIL(error,
                            "where cannot match a value of %" PRId64 " characters, since the field "
                            "%.200s has an ignore_above of %" PRId64,
                            length, fields->decoded.data, limit);
        }
    }
    return true;
}
