/* What --help prints. */
#ifndef COMMANDS_HELP_H
#define COMMANDS_HELP_H

#include <stdio.h>

#include "commands/command.h"

void help_print_overview(FILE *to, const struct command *const *commands,
                         const struct option_spec *common);
void help_print_command(const struct command *command, const struct option_spec *common);

#endif
