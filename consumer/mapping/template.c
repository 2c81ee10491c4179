/* Filling a template from a message. */
#include "mapping/template.h"

/* A string's own bytes; any other type as JSON. */
struct found {
    enum json_type type;
    struct text text;
};

static struct found routing_word(const struct message *message, size_t word)
{
    struct text rest = message_attribute(message, ATTRIBUTE_ROUTE, TEXT("routing_key")).value;
    for (; word > 1 && rest.size > 0; word--)
        text_cut(&rest, '.');
    if (rest.size == 0)
        return (struct found){0};
    return (struct found){JSON_STRING, text_cut(&rest, '.')};
}

static struct found look_up(const struct source *source, struct subject *subject)
{
    switch (source->kind) {
    case SOURCE_POINTER:
        return (struct found){source->pointer->found.type,
                              json_text(source->pointer->found, &subject->scratch)};
    case SOURCE_ATTRIBUTE: {
        const struct attribute attribute =
            message_attribute(subject->message, source->attribute, source->text);
        return (struct found){attribute.type, attribute.value};
    }
    case SOURCE_ROUTING_WORD:
        return routing_word(subject->message, source->word);
    default:
        return (struct found){JSON_STRING, source->text};
    }
}

static bool can_be_text(enum json_type type)
{
    return type == JSON_STRING || type == JSON_NUMBER || type == JSON_BOOLEAN;
}

static bool render_part(const struct part *part, struct subject *subject, struct buffer *out,
                        struct error *error)
{
    enum json_type seen = JSON_ABSENT;
    for (const struct source *source = part->source; source != NULL; source = source->fallback) {
        const struct found found = look_up(source, subject);
        if (can_be_text(found.type)) {
            buffer_append(out, found.text);
            return true;
        }
        seen = seen == JSON_ABSENT ? found.type : seen;
    }
    return FAIL(error, "%.*s is %s", TEXT_ARGS(part->written), json_type_name(seen));
}

bool template_render(const struct text_template *form, struct subject *subject, struct buffer *out,
                     struct error *error)
{
    for (const struct part *part = form->parts; part != NULL; part = part->next)
        if (!render_part(part, subject, out, error))
            return false;
    return true;
}
