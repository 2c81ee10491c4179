/* The document of an operation. Unless it is edited, it is the published bytes themselves. */
#include <assert.h>

#include "common/json/write.h"
#include "mapping/work.h"

/* Appends nothing for a field that is to be left out. False if a hole has no value, and needs one.
 */
static bool fill(struct mapper *mapper, const struct field *field, const int64_t *version,
                 struct buffer *out)
{
    struct filling filling = {.type = JSON_NUMBER, .text = field->json};
    if (field->is_version && version != NULL)
        buffer_append_integer(out, *version);
    if (field->is_version || (field->value.reads_fetched && !mapper->has_fetched))
        return true;
    if (field->json.size == 0 &&
        !template_evaluate(&field->value, USE_VALUE, &mapper->subject, &filling, &mapper->error))
        return field->optional && (mapper->is_json || !field->value.reads_json);
    if (filling.type == JSON_STRING)
        json_write_string(out, filling.text);
    else
        buffer_append(out, filling.text);
    return true;
}

bool document_fill_fields(struct mapper *mapper, const struct fields *fields,
                          const int64_t *version)
{
    mapper->filled.size = mapper->values.size = 0;
    for (const struct field *field = fields->items; field < fields->items + fields->count;
         field++) {
        const size_t start = mapper->filled.size;
        if (!fill(mapper, field, version, &mapper->filled))
            return body_refuse_hole(mapper, &field->value, field->name.data, REASON_MISSING_VALUE);
        buffer_append_item(&mapper->values, &(struct text){.size = mapper->filled.size - start},
                           sizeof(struct text));
    }
    struct text *values = (void *)mapper->values.data;
    for (size_t i = 0, at = 0; i < fields->count; at += values[i++].size)
        values[i].data = buffer_text(&mapper->filled).data + at;
    return true;
}

struct span document_list_fields(struct mapper *mapper, const struct fields *fields)
{
    const struct text *values = (const void *)mapper->values.data;
    struct buffer *out = &mapper->draft.texts;
    const size_t start = out->size;
    assert(mapper->values.size == fields->count * sizeof(*values));
    if (fields->count == 0)
        return (struct span){0};
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < fields->count; i++) {
        if (values[i].size == 0)
            continue;
        json_write_key(out, fields->items[i].name);
        buffer_append(out, values[i]);
    }
    buffer_append_byte(out, '}');
    return draft_since(&mapper->draft, start);
}

/* With `each` over a list of texts, such as ["a", "b"], `set` alone makes the documents. A version
 * field does not count: it comes last in `set`, so it is first only if it is alone. */
static bool is_made_by_set(const struct shape *shape, const struct pointer *document)
{
    const struct fields *set = &shape->edits.set;
    return shape->each != NULL && document->depth == 0 && set->count > 0 &&
           !set->items[0].is_version;
}

static bool refuse_document(struct mapper *mapper, const struct shape *shape,
                            const struct pointer *document)
{
    const bool is_list = document == mapper->mapping.root && document->found.type == JSON_ARRAY &&
                         mapper->mapping.format == FORMAT_JSON;
    return PARK(mapper, REASON_INVALID_DOCUMENT, "the document must be an object, but %.*s is %s%s",
                TEXT_ARGS(shape->document_hole), json_type_name(document->found.type),
                !is_list ? ""
                : mapper->sandbox != NULL
                    ? "; for a list of messages, end the program with | .[]"
                    : "; for a list of messages, set mapping.format = \"array\"");
}

size_t document_choose(const struct shape *shape)
{
    for (size_t at = 0; at < shape->document_count; at++)
        if (shape->documents[at]->found.type > JSON_NULL)
            return at;
    return 0;
}

bool document_build(struct mapper *mapper, const struct shape *shape, struct span *document)
{
    if (!mapper->is_json)
        return body_refuse(mapper);
    const size_t at = document_choose(shape);
    struct json_value found = shape->documents[at]->found;
    if (found.type > JSON_NULL && found.type < JSON_OBJECT &&
        is_made_by_set(shape, shape->documents[at]))
        found = json_object(TEXT("{}"));
    if (found.type != JSON_OBJECT)
        return refuse_document(mapper, shape, shape->documents[at]);
    mapper->subject.bytes_read += found.raw.size;
    if (shape->stray_ids[at]->found.type == JSON_ABSENT && edits_are_empty(&shape->edits)) {
        *document = body_keep(mapper, found.raw);
        return true;
    }
    const size_t start = mapper->draft.texts.size;
    mapper->reason = REASON_INVALID_DOCUMENT;
    const bool good = edits_apply(&shape->edits, found.raw, (const void *)mapper->values.data,
                                  MAX_DRAFT_BYTES, &mapper->draft.texts, &mapper->error);
    *document = draft_since(&mapper->draft, start);
    if (mapper->draft.texts.size > MAX_DRAFT_BYTES)
        return PARK(mapper, REASON_TOO_LARGE, "its edits come to more than 64 MiB");
    return good;
}
