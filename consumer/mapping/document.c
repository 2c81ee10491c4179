/* The document of an operation. Unless it is edited, it is the published bytes themselves. */
#include "common/json/edit.h"
#include "common/json/write.h"
#include "mapping/work.h"

bool document_additions(struct mapper *mapper, const struct shape *shape, struct span *additions)
{
    struct buffer *out = &mapper->draft.texts;
    const size_t start = out->size;
    for (const struct field *field = shape->set; field < shape->set + shape->set_count; field++) {
        struct filling filling = {JSON_NUMBER, field->json};
        if (field->json.size == 0 &&
            !template_evaluate(&field->value, &mapper->subject, &filling, &mapper->error))
            return body_refuse_hole(mapper, &field->value, field->name.data, REASON_MISSING_VALUE);
        if (field == shape->set)
            buffer_append_byte(out, '{');
        json_write_key(out, field->name);
        if (filling.type == JSON_STRING)
            json_write_string(out, filling.text);
        else
            buffer_append(out, filling.text);
    }
    if (shape->set_count > 0)
        buffer_append_byte(out, '}');
    *additions = draft_since(&mapper->draft, start);
    return true;
}

static bool name_stays(const struct shape *shape, struct text name)
{
    for (size_t i = 0; i < shape->set_count; i++)
        if (text_equal(shape->set[i].name, name))
            return false;
    return !text_is(name, "_id") && (shape->keep.count == 0 || strings_match(&shape->keep, name)) &&
           !strings_match(&shape->drop, name);
}

static bool member_stays(const void *context, struct text key, struct json_value value)
{
    const struct shape *shape = context;
    struct buffer scratch = {0};
    bool stays = name_stays(shape, json_unquote(key, &scratch));
    for (size_t i = 0; stays && i < shape->drop_values.count; i++)
        stays = !text_is(json_text(value, &scratch), shape->drop_values.items[i]);
    buffer_free(&scratch);
    return stays;
}

static struct span edit(struct draft *draft, const struct shape *shape, struct text object,
                        struct span additions)
{
    struct buffer *out = &draft->texts;
    const size_t start = out->size;
    buffer_append_byte(out, '{');
    json_copy_members(out, object, member_stays, shape);
    if (additions.size > 0) {
        json_write_separator(out);
        buffer_reserve(out, additions.size); /* They may lie in this very buffer. */
        buffer_append(out, text_after(draft_text(draft, additions), 1));
    } else {
        buffer_append_byte(out, '}');
    }
    return draft_since(draft, start);
}

bool document_build(struct mapper *mapper, const struct shape *shape, struct span additions,
                    struct span *document)
{
    if (!mapper->is_json)
        return body_refuse(mapper);
    size_t at = 0;
    while (at < shape->document_count && shape->documents[at]->found.type <= JSON_NULL)
        at++;
    const struct json_value found = shape->documents[at < shape->document_count ? at : 0]->found;
    if (found.type != JSON_OBJECT)
        return PARK(mapper, REASON_INVALID_DOCUMENT,
                    "the document must be an object, but %.*s is %s",
                    TEXT_ARGS(shape->document_hole), json_type_name(found.type));

    const size_t start = mapper->draft.texts.size;
    if (shape->stray_ids[at]->found.type != JSON_ABSENT || additions.size > 0 ||
        shape->keep.count + shape->drop.count + shape->drop_values.count > 0) {
        *document = edit(&mapper->draft, shape, found.raw, additions);
    } else if (mapper->body_is_borrowed) {
        *document = span_outside(found.raw);
    } else {
        buffer_append(&mapper->draft.texts, found.raw);
        *document = draft_since(&mapper->draft, start);
    }
    return true;
}
