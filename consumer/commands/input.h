/* A file of JSON as messages, with the headers and routing key that the options give them. */
#ifndef COMMANDS_INPUT_H
#define COMMANDS_INPUT_H

#include "commands/command.h"
#include "common/json/reader.h"
#include "mapping/template.h"
#include "source/source.h"

// clang-format off
#define INPUT_OPTIONS                                                                              \
    {"header", "NAME=VALUE", "a header for every message; may be repeated", NULL},                 \
    {"property", "NAME=VALUE", "an AMQP property, such as type; may be repeated", NULL},           \
    {"routing-key", "TEMPLATE", "such as 'product.{/kind}'", NULL},                                \
    {"envelope", NULL, "read the lines that 'dead list --json' prints", NULL},                     \
    {"lines", NULL, "take each line as a body, unchecked, even an array", NULL},                     \
    {"whole", NULL, "take all the input as one body, unchecked, such as _bulk lines", NULL}
// clang-format on

/* A zeroed input can be closed. */
struct input {
    struct json_reader *reader;
    bool envelopes, lines, whole;
    struct buffer given; /* Attributes from the options. */
    bool has_key;
    struct text_template key;
    struct scopes scopes;
};

bool input_prepare(struct input *input, struct invocation *invocation, struct error *error);

/* Prepares the input, and opens the invocation's one operand, or standard input. */
enum exit_status input_open(struct input *input, struct invocation *invocation,
                            struct json_reader_options options, struct error *error);
/* The caller owns the message. An error names the file and the line. */
enum json_read input_next(struct input *input, struct message **message, struct error *error);
/* For a load, once it is prepared. */
struct feed input_make_feed(struct input *input);
void input_close(struct input *input);

#endif
