/* The options that `diff` and `verify` share. */
#ifndef COMMANDS_COMPARING_H
#define COMMANDS_COMPARING_H

#include "commands/command.h"
#include "mapping/edits.h"

// clang-format off
#define COMPARING_OPTIONS                                                                          \
    {"json", NULL, "print one JSON object", NULL},                                                 \
    {"examples", "N", "show this many ids of each kind (default 10)", NULL},                       \
    {"ignore", "FIELD", "leave out a field, a glob or a /pointer; may be repeated", NULL}
// clang-format on

/* The paths live in the invocation's arena. */
bool comparing_read_options(struct invocation *invocation, struct field_paths *ignored,
                            size_t *examples, struct error *error);

#endif
