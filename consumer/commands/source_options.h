/* The part of the command line that `reindex` and `verify` share. What the results point to is the
 * invocation's. */
#ifndef COMMANDS_SOURCE_OPTIONS_H
#define COMMANDS_SOURCE_OPTIONS_H

#include "commands/command.h"
#include "source/source.h"

#define MAX_COUNT (INT64_MAX / 1000)
#define MAX_PERCENT 100

/* Leaves `number` as it is if the option was not given. A percentage may end in %. */
bool source_options_read_number(const struct invocation *invocation, const char *name, int64_t most,
                                int64_t *number, struct error *error);
/* Reads the options that need no settings. COMMAND is left to the caller. */
bool source_options_read(struct invocation *invocation, struct source_options *options,
                         struct error *error);
/* Loads the settings, and picks the index. `copies_changes` says that the command needs a broker
 * unless nothing is live. */
bool source_options_load_settings(struct invocation *invocation, bool copies_changes,
                                  struct source_options *options, struct error *error);
/* For runtime_open. */
struct runtime source_options_make_runtime(const struct invocation *invocation,
                                           const struct source_options *options);

#endif
