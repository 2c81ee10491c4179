/* Whether a term query on a field finds exactly the documents with that value. On text such a query
 * finds those with that word, and on an ip field 0.0.0.0/0 finds them all. No I/O. */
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
