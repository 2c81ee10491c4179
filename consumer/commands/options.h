/* The groups of options that several commands share. What the results point to is the
 * invocation's. */
#ifndef COMMANDS_OPTIONS_H
#define COMMANDS_OPTIONS_H

#include "commands/command.h"
#include "mapping/edits.h"
#include "source/source.h"

#define DEFAULT_WAIT_TIMEOUT (600 * SECOND)

// clang-format off
#define INPUT_OPTIONS                                                                              \
    {"header", "NAME=VALUE", "a header for every message; may be repeated", NULL},                 \
    {"property", "NAME=VALUE", "an AMQP property, such as type; may be repeated", NULL},           \
    {"routing-key", "TEMPLATE", "such as 'product.{/kind}'", NULL},                                \
    {"envelope", NULL, "read the lines of 'sample' or 'dead list --json'", NULL},                  \
    {"lines", NULL, "take each line as a body, unchecked, even an array", NULL},                     \
    {"whole", NULL, "take all the input as one body, unchecked, such as _bulk lines", NULL}
#define COMPARING_OPTIONS                                                                          \
    {.name = "json", .help = "print one JSON object"},                                             \
    {.name = "examples", .argument = "N", .help = "show this many ids of each kind (default 10)"}, \
    {.name = "ignore", .argument = "FIELD",                                                        \
     .help = "leave out a field, a glob or a /pointer; may be repeated"}
// clang-format on

/* NULL on failure. */
struct input *options_read_input(struct invocation *invocation, struct error *error);
bool options_read_comparing(struct invocation *invocation, struct field_paths *ignored,
                            size_t *examples, struct error *error);
/* --as-of, on the wall clock; 0 if it was not given. */
bool options_read_as_of(const struct invocation *invocation, int64_t *as_of, struct error *error);

/* For `reindex` and `verify`, in this order. The first reads the options that need no settings. */
bool options_read_source(struct invocation *invocation, struct source_options *options,
                         struct error *error);
/* Also picks the index. With `copies_changes`, a broker is needed unless nothing is live. */
bool options_load_settings(struct invocation *invocation, bool copies_changes,
                           struct source_options *options, struct error *error);
bool options_open_runtime(const struct invocation *invocation, const struct source_options *options,
                          struct runtime *runtime, struct error *error);

#endif
