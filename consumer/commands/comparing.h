/* The options that `diff` and `verify` share. */
#ifndef COMMANDS_COMPARING_H
#define COMMANDS_COMPARING_H

#include "commands/command.h"
#include "mapping/edits.h"

// clang-format off
#define COMPARING_OPTIONS                                                                          \
    {.name = "json", .help = "print one JSON object"},                                             \
    {.name = "examples", .argument = "N", .help = "show this many ids of each kind (default 10)"}, \
    {.name = "ignore", .argument = "FIELD",                                                        \
     .help = "leave out a field, a glob or a /pointer; may be repeated"}
// clang-format on

/* The paths live in the invocation's arena. */
bool comparing_read_options(struct invocation *invocation, struct field_paths *ignored,
                            size_t *examples, struct error *error);

#endif
