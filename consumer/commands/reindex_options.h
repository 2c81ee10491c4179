/* From the command line of `reindex` to its options and settings. */
#ifndef COMMANDS_REINDEX_OPTIONS_H
#define COMMANDS_REINDEX_OPTIONS_H

#include "commands/command.h"
#include "reindex/rebuild.h"

/* It loads the settings too. What `options` points to is the invocation's. */
bool reindex_options_read(struct invocation *invocation, const char *verb,
                          struct rebuild_options *options, struct error *error);

/* Sets the `sink` of a source that has been parsed, once the settings are loaded. */
bool reindex_options_locate_source(struct invocation *invocation, struct load_source *source,
                                   struct error *error);

#endif
