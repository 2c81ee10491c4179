#include "mapping/filter.h"

#include <ctype.h>

#include "common/base/base64.h"
#include "common/base/digest.h"
#include "common/base/instant.h"

static bool apply_lower(struct text in, const char *argument, struct buffer *out,
                        struct error *error)
{
    (void)argument, (void)error;
    for (size_t at = 0; at < in.size; at++)
        buffer_append_byte(out, (char)tolower((unsigned char)in.data[at]));
    return true;
}

/* Without padding, so that every engine takes it as an id. */
static bool apply_base64url(struct text in, const char *argument, struct buffer *out,
                            struct error *error)
{
    (void)argument, (void)error;
    const size_t start = out->size;
    base64_encode(in, out);
    while (out->size > start && out->data[out->size - 1] == '=')
        out->size--;
    for (char *at = out->data + start; at < out->data + out->size; at++)
        *at = (char)(*at == '+' ? '-' : *at == '/' ? '_' : *at);
    return true;
}

static bool apply_sha256(struct text in, const char *argument, struct buffer *out,
                         struct error *error)
{
    (void)argument, (void)error;
    digest_append_sha256(out, in);
    return true;
}

static bool read_time(struct text in, struct instant *instant, struct error *error)
{
    return instant_parse(in, instant) ||
           FAIL(error, "\"%.*s\" is neither ISO 8601 nor epoch time", TEXT_ARGS(in));
}

static bool append_epoch(struct text in, int32_t per_second, struct buffer *out,
                         struct error *error)
{
    struct instant instant;
    if (!read_time(in, &instant, error))
        return false;
    buffer_append_integer(out, instant.seconds * per_second +
                                   instant.nanoseconds / (1000000000 / per_second));
    return true;
}

static bool apply_epoch_ms(struct text in, const char *argument, struct buffer *out,
                           struct error *error)
{
    (void)argument;
    return append_epoch(in, 1000, out, error);
}

static bool apply_epoch_us(struct text in, const char *argument, struct buffer *out,
                           struct error *error)
{
    (void)argument;
    return append_epoch(in, 1000000, out, error);
}

static bool apply_time(struct text in, const char *format, struct buffer *out, struct error *error)
{
    struct instant instant;
    if (!read_time(in, &instant, error))
        return false;
    if (format != NULL)
        instant_append_formatted(out, instant, format);
    else
        instant_append_iso8601(out, instant);
    return true;
}

const struct filter_kind *filter_nearest(struct text name)
{
    static const struct filter_kind kinds[] = {
        {"lower", false, JSON_STRING, apply_lower},
        {"base64url", false, JSON_STRING, apply_base64url},
        {"sha256", false, JSON_STRING, apply_sha256},
        {"iso8601", false, JSON_STRING, apply_time},
        {"date", true, JSON_STRING, apply_time},
        {"epoch_ms", false, JSON_NUMBER, apply_epoch_ms},
        {"epoch_us", false, JSON_NUMBER, apply_epoch_us},
    };
    const struct filter_kind *nearest = kinds;
    for (const struct filter_kind *kind = kinds + 1; kind < kinds + COUNT_OF(kinds); kind++)
        if (text_distance(name, text_of(kind->name)) < text_distance(name, text_of(nearest->name)))
            nearest = kind;
    return nearest;
}
