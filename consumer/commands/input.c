#include "commands/input.h"

#include <stdlib.h>

#include "commands/envelope.h"
#include "common/os/clock.h"

/* Escapes can make a body six times as long. */
#define ENVELOPE_MAX_BYTES (7 * MESSAGE_MAX_BYTES)

static bool add_given(struct input *input, const struct given_option *option, struct error *error)
{
    const bool is_header = strcmp(option->spec->name, "header") == 0;
    if (!is_header && strcmp(option->spec->name, "property") != 0)
        return true;
    struct text value = text_of(option->value);
    const struct text name = text_cut(&value, '=');
    if (!text_has(text_of(option->value), '=') || name.size == 0 || name.size > UINT8_MAX)
        return FAIL(error, "--%s: expected NAME=VALUE", option->spec->name);
    if (!is_header && (!text_is_among(name, MESSAGE_PROPERTIES) || value.size > UINT8_MAX))
        return FAIL(error,
                    "--property: expected at most 255 bytes, for one of " MESSAGE_PROPERTIES);
    attribute_append(&input->given,
                     (struct attribute){.kind = is_header ? ATTRIBUTE_HEADER : ATTRIBUTE_PROPERTY,
                                        .name = name,
                                        .type = JSON_STRING,
                                        .value = value});
    return true;
}

bool input_prepare(struct input *input, struct invocation *invocation, struct error *error)
{
    const char *key = invocation_option(invocation, "routing-key");
    for (size_t i = invocation->option_count; i-- > 0;)
        if (!add_given(input, &invocation->options[i], error))
            return false;
    input->has_key = key != NULL;
    input->envelopes = invocation_option(invocation, "envelope") != NULL;
    input->whole = !input->envelopes && invocation_option(invocation, "whole") != NULL;
    input->lines = !input->envelopes && invocation_option(invocation, "lines") != NULL;
    return template_compile(text_of(key), &input->scopes, &invocation->arena, &input->key, error) ||
           FAIL_IN(error, "--routing-key");
}

/* The `limit`, `lines` and `whole` of `options` are filled in here. */
static bool input_start(struct input *input, struct json_reader_options options,
                        struct error *error)
{
    options.limit = input->envelopes ? ENVELOPE_MAX_BYTES : MESSAGE_MAX_BYTES;
    options.whole = input->whole;
    options.lines = input->whole || input->lines;
    options.forgiving &= !input->envelopes;
    input->reader = json_reader_open(&options, error);
    return input->reader != NULL;
}

enum exit_status input_open(struct input *input, struct invocation *invocation,
                            struct json_reader_options options, struct error *error)
{
    options.path = invocation->operand_count > 0 ? invocation->operands[0] : "-";
    if (!input_prepare(input, invocation, error))
        return EXIT_USAGE;
    return input_start(input, options, error) ? EXIT_DONE : EXIT_FAILED;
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
    buffer_append(&attributes, buffer_text(&input->given));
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

enum json_read input_next(struct input *input, struct message **message, struct error *error)
{
    struct text value;
    const enum json_read outcome = json_reader_next(input->reader, &value, error);
    if (outcome != JSON_READ_VALUE || build(input, value, message, error))
        return outcome;
    error_prefix(error, "%s: line %zu", json_reader_name(input->reader),
                 json_reader_line(input->reader));
    return JSON_READ_FAILED;
}

void input_close(struct input *input)
{
    if (input->reader != NULL)
        json_reader_close(input->reader);
    buffer_free(&input->given);
}

static struct json_reader *open_feed(void *input, struct json_reader_options options,
                                     struct error *error)
{
    return input_start(input, options, error) ? ((struct input *)input)->reader : NULL;
}

static enum json_read read_feed(void *input, struct message **message, struct error *error)
{
    return input_next(input, message, error);
}

struct feed input_make_feed(struct input *input)
{
    return (struct feed){.open = open_feed, .next = read_feed, .context = input};
}
