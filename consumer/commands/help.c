#include "commands/help.h"

#include "engine/engine.h"

/* As "a, b or c". */
static void print_engines(FILE *to, bool as_values)
{
    for (const struct engine_choice *const *at = engine_registry; *at != NULL; at++)
        fprintf(to, "%s%s%s", as_values ? at[0]->name : at[0]->title,
                as_values && at == engine_registry ? " (default)" : "",
                at[1] == NULL   ? ""
                : at[2] == NULL ? " or "
                                : ", ");
}

static void print_options(FILE *to, const char *title, const struct option_spec *options)
{
    if (options == NULL)
        return;
    fprintf(to, "\n%s:\n", title);
    for (; options->name != NULL; options++) {
        const char *letter = strcmp(options->name, "config") == 0 ? "-c, "
                             : strcmp(options->name, "help") == 0 ? "-h, "
                                                                  : "    ";
        const int width = fprintf(to, "  %s--%s %s", letter, options->name,
                                  options->argument != NULL ? options->argument : "");
        fprintf(to, "%*s%s", width < 30 ? 30 - width : 1, "", options->help);
        if (strcmp(options->name, "engine") == 0)
            print_engines(to, true);
        fputc('\n', to);
    }
}

void help_print_overview(FILE *to, const struct command *const *commands,
                         const struct option_spec *common)
{
    fputs("Usage: bulkhop COMMAND [OPTIONS]\n\nKeeps ", to);
    print_engines(to, false);
    fputs(" in step with RabbitMQ.\n\nCommands:\n", to);
    for (; *commands != NULL; commands++)
        fprintf(to, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
    print_options(to, "Options for every command", common);
    fputs("\n'bulkhop COMMAND --help' says more. Exit status: 0 done, 1 failed, 2 wrong usage or "
          "settings.\n",
          to);
}

void help_print_command(const struct command *command, const struct option_spec *common)
{
    printf("Usage: bulkhop %s %s\n\n%s\n", command->name, command->synopsis, command->details);
    print_options(stdout, "Options", command->options);
    print_options(stdout, "Options for every command", common);
}
