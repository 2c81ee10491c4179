/* From the command line of `reindex` or `verify` to its options and settings. */
#ifndef COMMANDS_REINDEX_OPTIONS_H
#define COMMANDS_REINDEX_OPTIONS_H

#include "commands/command.h"
#include "reindex/rebuild.h"

/* It loads the settings too. What `options` points to is the invocation's. */
bool reindex_options_read(struct invocation *invocation, const char *verb,
                          struct rebuild_options *options, struct error *error);

/* Leaves `percent` as it is if the option was not given. */
bool reindex_options_read_percent(const struct invocation *invocation, const char *name,
                                  int64_t *percent, struct error *error);

#endif
