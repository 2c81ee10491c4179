#include "mapping/filter.h"

#include <ctype.h>

#include "common/base/base64.h"
#include "common/base/digest.h"

static void to_lower(struct text text, struct buffer *out)
{
    for (size_t at = 0; at < text.size; at++)
        buffer_append_byte(out, (char)tolower((unsigned char)text.data[at]));
}

/* Without padding, so that every engine takes the result as an id. */
static void to_base64url(struct text text, struct buffer *out)
{
    const size_t start = out->size;
    base64_encode(text, out);
    while (out->size > start && out->data[out->size - 1] == '=')
        out->size--;
    for (char *at = out->data + start; at < out->data + out->size; at++)
        *at = (char)(*at == '+' ? '-' : *at == '/' ? '_' : *at);
}

static void to_sha256(struct text text, struct buffer *out)
{
    digest_append_sha256(out, text);
}

static void to_epoch_ms(struct instant time, const char *argument, struct buffer *out)
{
    (void)argument;
    buffer_append_integer(out, time.seconds * 1000 + time.nanoseconds / 1000000);
}

static void to_epoch_us(struct instant time, const char *argument, struct buffer *out)
{
    (void)argument;
    buffer_append_integer(out, time.seconds * 1000000 + time.nanoseconds / 1000);
}

static void to_date(struct instant time, const char *format, struct buffer *out)
{
    if (format != NULL)
        instant_append_formatted(out, time, format);
    else
        instant_append_iso8601(out, time);
}

const struct filter_kind *filter_nearest(struct text name)
{
    static const struct filter_kind kinds[] = {
        {.name = "lower", .gives = JSON_STRING, .of_text = to_lower},
        {.name = "base64url", .gives = JSON_STRING, .of_text = to_base64url},
        {.name = "sha256", .gives = JSON_STRING, .of_text = to_sha256},
        {.name = "iso8601", .gives = JSON_STRING, .of_time = to_date},
        {.name = "date", .gives = JSON_STRING, .of_time = to_date, .takes_argument = true},
        {.name = "epoch_ms", .gives = JSON_NUMBER, .of_time = to_epoch_ms},
        {.name = "epoch_us", .gives = JSON_NUMBER, .of_time = to_epoch_us},
    };
    const struct filter_kind *nearest = kinds;
    for (const struct filter_kind *kind = kinds + 1; kind < kinds + COUNT_OF(kinds); kind++)
        if (text_distance(name, text_of(kind->name)) < text_distance(name, text_of(nearest->name)))
            nearest = kind;
    return nearest;
}

bool filter_apply(const struct filter *filter, struct text text, struct buffer *out,
                  struct error *error)
{
    struct instant time;
    if (filter->kind->of_text != NULL)
        filter->kind->of_text(text, out);
    else if (instant_parse(text, &time))
        filter->kind->of_time(time, filter->argument, out);
    else
        return FAIL(error, "\"%.*s\" is neither ISO 8601 nor epoch time", TEXT_ARGS(text));
    return true;
}
