#include "source/input.h"

#include <stdlib.h>

#include "common/os/clock.h"

/* Escapes can make a body six times as long. */
#define ENVELOPE_MAX_BYTES (7 * MESSAGE_MAX_BYTES)

bool input_open(struct input *input, struct json_reader_options options, struct error *error)
{
    options.limit = input->envelopes ? ENVELOPE_MAX_BYTES : MESSAGE_MAX_BYTES;
    options.whole = input->whole && !input->envelopes;
    options.lines = (input->whole || input->lines) && !input->envelopes;
    options.forgiving &= !input->envelopes;
    input->reader = json_reader_open(&options, error);
    return input->reader != NULL;
}

/* Of attributes with one name, the first stands. */
static struct message *create_message(struct text attributes, struct text body)
{
    struct buffer distinct = {0};
    for (struct attribute attribute; attribute_next(&attributes, &attribute);)
        if (attribute_find(buffer_text(&distinct), attribute.kind, attribute.name).type ==
            JSON_ABSENT)
            attribute_append(&distinct, attribute);
    struct message *message = message_of(buffer_text(&distinct), body);
    buffer_free(&distinct);
    return message;
}

/* Replaces the message by one that has the routing key. */
static bool add_routing_key(struct input *input, struct message **message, struct error *error)
{
    struct subject subject = {
        .message = *message, .body = message_body(*message), .now = clock_wall()};
    struct buffer key = {0}, attributes = {0};
    if (input->key.reads_json)
        pointers_scan(&input->scopes.body, message_body(*message), NULL);
    const bool good =
        template_render(&input->key, &subject, &key, error) || FAIL_IN(error, "no routing key");
    attribute_append_string(&attributes, ATTRIBUTE_ROUTE, "routing_key", buffer_text(&key));
    buffer_append(&attributes, message_attributes(*message));
    struct message *keyed =
        good ? create_message(buffer_text(&attributes), message_body(*message)) : NULL;
    free(*message);
    *message = keyed;
    subject_free(&subject);
    buffer_free(&key);
    buffer_free(&attributes);
    return good;
}

static bool build(struct input *input, struct text value, struct message **message,
                  struct error *error)
{
    struct buffer attributes = {0}, body = {0};
    buffer_append(&attributes, input->given);
    const bool good = !input->envelopes || envelope_read(value, &attributes, &body, error);
    if (!input->envelopes)
        attribute_append_string(&attributes, ATTRIBUTE_PROPERTY, "content_type",
                                TEXT("application/json"));
    if (good)
        *message =
            create_message(buffer_text(&attributes), input->envelopes ? buffer_text(&body) : value);
    buffer_free(&attributes);
    buffer_free(&body);
    return good && (!input->has_key || add_routing_key(input, message, error));
}

/* With --lines or --whole, a body may be anything. */
static bool check_format(struct input *input, struct error *error)
{
    if (json_reader_line(input->reader) > 0 || input->lines || input->whole)
        return true;
    const char *foreign = foreign_describe(json_reader_peek(input->reader));
    return foreign == NULL || FAIL(error, "%s: %s", json_reader_name(input->reader), foreign);
}

enum json_read input_next(struct input *input, struct message **message, struct error *error)
{
    struct text value;
    if (!check_format(input, error))
        return JSON_READ_FAILED;
    const enum json_read outcome = json_reader_next(input->reader, &value, error);
    if (outcome != JSON_READ_VALUE || build(input, value, message, error))
        return outcome;
    error_prefix(error, "%s: line %zu", json_reader_name(input->reader),
                 json_reader_line(input->reader));
    return JSON_READ_FAILED;
}
