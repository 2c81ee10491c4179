/* Filling a template from a message. */
#include "mapping/template.h"

#include <ctype.h>

#include "common/base/base64.h"
#include "common/base/digest.h"
#include "common/base/instant.h"
#include "common/net/url.h"
#include "common/os/clock.h"

static struct filling routing_word(const struct message *message, size_t word)
{
    struct text rest = message_attribute(message, ATTRIBUTE_ROUTE, TEXT("routing_key")).value;
    for (; word > 1 && rest.size > 0; word--)
        text_cut(&rest, '.');
    if (rest.size == 0)
        return (struct filling){0};
    return (struct filling){.type = JSON_STRING, .text = text_cut(&rest, '.')};
}

/* The result may lie in the first scratch buffer. */
static struct filling look_up(const struct source *source, struct subject *subject)
{
    struct buffer *scratch = &subject->scratch[0];
    struct attribute attribute;
    switch (source->kind) {
    case SOURCE_POINTER:
        return (struct filling){.type = source->pointer->found.type,
                                .text = json_text(source->pointer->found, scratch)};
    case SOURCE_ATTRIBUTE:
        attribute = message_attribute(subject->message, source->attribute, source->text);
        return (struct filling){.type = attribute.type, .text = attribute.value};
    case SOURCE_ROUTING_WORD:
        return routing_word(subject->message, source->word);
    case SOURCE_BODY:
        return (struct filling){.type = JSON_STRING, .text = text_trim(subject->body)};
    case SOURCE_POSITION:
        scratch->size = 0;
        buffer_append_integer(scratch, (int64_t)subject->position);
        return (struct filling){.type = JSON_NUMBER, .text = buffer_text(scratch)};
    case SOURCE_NOW:
        scratch->size = 0;
        clock_append_iso8601(scratch, subject->now);
        return (struct filling){.type = JSON_STRING, .text = buffer_text(scratch)};
    default:
        return (struct filling){.type = JSON_STRING, .text = source->text};
    }
}

/* Without padding, so that every engine takes the result as an id. `out` is empty. */
static void to_base64url(struct text text, struct buffer *out)
{
    base64_encode(text, out);
    while (out->size > 0 && out->data[out->size - 1] == '=')
        out->size--;
    for (char *at = out->data; at < out->data + out->size; at++)
        *at = (char)(*at == '+' ? '-' : *at == '/' ? '_' : *at);
}

/* Returns the type of what it has written. */
static enum json_type apply_filter(const struct filter *filter, struct text text,
                                   struct instant time, struct buffer *out)
{
    switch (filter->kind) {
    case FILTER_LOWER:
        for (size_t at = 0; at < text.size; at++)
            buffer_append_byte(out, (char)tolower((unsigned char)text.data[at]));
        break;
    case FILTER_BASE64URL:
        to_base64url(text, out);
        break;
    case FILTER_SHA256:
        digest_append_sha256(out, text);
        break;
    case FILTER_ISO8601:
        instant_append_iso8601(out, time);
        break;
    case FILTER_DATE:
        instant_append_formatted(out, time, filter->format);
        break;
    case FILTER_EPOCH_MS:
        buffer_append_integer(out, time.seconds * 1000 + time.nanoseconds / 1000000);
        return JSON_NUMBER;
    case FILTER_EPOCH_US:
        buffer_append_integer(out, time.seconds * 1000000 + time.nanoseconds / 1000);
        return JSON_NUMBER;
    }
    return JSON_STRING;
}

static bool apply_filters(const struct filter *filter, struct subject *subject,
                          struct filling *filling, struct error *error)
{
    for (size_t turn = 1; filter != NULL; filter = filter->next, turn = !turn) {
        struct buffer *out = &subject->scratch[turn];
        struct instant time = {0};
        if (filter->kind >= FILTER_ISO8601 && !instant_parse(filling->text, &time))
            return FAIL(error, "\"%.*s\" is neither ISO 8601 nor epoch time",
                        TEXT_ARGS(filling->text));
        out->size = 0;
        filling->type = apply_filter(filter, filling->text, time, out);
        filling->text = buffer_text(out);
    }
    return true;
}

static bool can_be_text(enum json_type type)
{
    return type == JSON_STRING || type == JSON_NUMBER || type == JSON_BOOLEAN;
}

/* Null gives way to any fallback. If no source has more than null, the result is null where
 * `keeps_type` is set, and otherwise the hole has no value. */
static bool fill_part(const struct part *part, bool keeps_type, struct subject *subject,
                      struct filling *filling, struct error *error)
{
    struct error cause;
    enum json_type seen = JSON_ABSENT;
    bool has_null = false;
    for (const struct source *source = part->source; source != NULL; source = source->fallback) {
        const bool as_it_is = keeps_type && source->filters == NULL;
        *filling = look_up(source, subject);
        if (can_be_text(filling->type) || (as_it_is && filling->type > JSON_NULL))
            return apply_filters(source->filters, subject, filling, &cause) ||
                   (error != NULL && FAIL(error, "%.*s: %s", TEXT_ARGS(part->written), cause.text));
        has_null = has_null || (as_it_is && filling->type == JSON_NULL);
        seen = seen == JSON_ABSENT ? filling->type : seen;
    }
    *filling = (struct filling){.type = JSON_NULL, .text = TEXT("null")};
    return has_null || (error != NULL &&
                        FAIL(error, "%.*s is %s", TEXT_ARGS(part->written), json_type_name(seen)));
}

bool template_render(const struct text_template *form, struct subject *subject, struct buffer *out,
                     struct error *error)
{
    for (const struct part *part = form->parts; part != NULL; part = part->next) {
        struct filling filling;
        if (!fill_part(part, false, subject, &filling, error))
            return false;
        buffer_append(out, filling.text);
    }
    return true;
}

bool template_render_url(const struct text_template *form, struct subject *subject,
                         struct buffer *out, struct error *error)
{
    bool in_path = true;
    for (const struct part *part = form->parts; part != NULL; part = part->next) {
        struct filling filling;
        if (!fill_part(part, false, subject, &filling, error))
            return false;
        if (!part->is_hole) {
            in_path = in_path && !text_has(filling.text, '?');
            buffer_append(out, filling.text);
            continue;
        }
        /* "", "." and ".." would name another path, however they were escaped. */
        if (in_path && (filling.text.size == 0 || text_is_among(filling.text, ". ..")))
            return error != NULL && FAIL(error, "%.*s is \"%.*s\", which cannot be part of a path",
                                         TEXT_ARGS(part->written), TEXT_ARGS(filling.text));
        url_append_escaped(out, filling.text);
    }
    return true;
}

bool template_evaluate(const struct text_template *form, struct subject *subject,
                       struct filling *filling, struct error *error)
{
    if (form->parts != NULL && form->parts->next == NULL)
        return fill_part(form->parts, true, subject, filling, error);
    subject->joined.size = 0;
    const bool good = template_render(form, subject, &subject->joined, error);
    *filling = (struct filling){.type = JSON_STRING, .text = buffer_text(&subject->joined)};
    return good;
}

void subject_free(struct subject *subject)
{
    buffer_free(&subject->scratch[0]);
    buffer_free(&subject->scratch[1]);
    buffer_free(&subject->joined);
}
