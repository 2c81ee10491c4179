#include "commands/command.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "common/os/terminal.h"
#include "engine/engine.h"
#include "model/version.h"

#define MAX_OPTIONS 40
#define FIRST_OPTION 256 /* What getopt_long returns for the first long option. */
#define OPERAND 1
#define LINE_PATIENCE (100 * MILLISECOND)

static const struct option_spec common_options[] = {
    {"config", "FILE", "the settings file", NULL},
    {"broker", "URL", "amqp://user:password@host:port/vhost", "broker.url"},
    {"queue", "NAME", "the queue; may be repeated", "queue.name"},
    {"engine", "NAME", "", "sink.engine"},
    {"sink", "URL", "the engine's URL", "sink.url"},
    {"index", "NAME", "the index", "mapping.index"},
    {"set", "KEY=VALUE", "any setting that 'bulkhop settings' lists; may be repeated", NULL},
    {"help", NULL, "print this help", NULL},
    {"version", NULL, "print the version", NULL},
    {0},
};

struct option_table {
    const struct option_spec *specs[MAX_OPTIONS];
    struct option options[MAX_OPTIONS + 1];
    int count;
};

static void add_options(struct option_table *table, const struct option_spec *spec)
{
    for (; spec != NULL && spec->name != NULL; spec++, table->count++) {
        assert(table->count < MAX_OPTIONS);
        table->specs[table->count] = spec;
        table->options[table->count] =
            (struct option){.name = spec->name,
                            .has_arg = spec->argument ? required_argument : no_argument,
                            .val = FIRST_OPTION + table->count};
    }
}

static const struct option_spec *find_spec(const struct option_table *table, int code)
{
    const char *name = code == 'c' ? "config" : code == 'h' ? "help" : "";
    for (int i = 0; i < table->count; i++)
        if (code == FIRST_OPTION + i || strcmp(table->specs[i]->name, name) == 0)
            return table->specs[i];
    return NULL;
}

/* Repeats the option without its value, which may be a secret. */
static bool refuse_option(int code, const char *argument, struct error *error)
{
    struct text rest = text_of(argument);
    const struct text name = text_cut(&rest, '=');
    if (code == ':')
        return FAIL(error, "%.*s needs a value", TEXT_ARGS(name));
    if (optopt >= FIRST_OPTION)
        return FAIL(error, "%.*s takes no value", TEXT_ARGS(name));
    return optopt != 0 ? FAIL(error, "unknown option -%c", optopt)
                       : FAIL(error, "unknown option %.*s", TEXT_ARGS(name));
}

/* Until the command is known, this stops at the first operand, which names the command. */
static bool parse(struct invocation *invocation, int argc, char **argv, struct error *error)
{
    struct option_table table = {0};
    add_options(&table, common_options);
    add_options(&table, invocation->command != NULL ? invocation->command->options : NULL);
    invocation->options =
        arena_alloc(&invocation->arena, (size_t)argc, sizeof(*invocation->options));
    invocation->operands = arena_alloc(&invocation->arena, (size_t)argc, sizeof(char *));
    invocation->option_count = invocation->operand_count = 0;
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, "-:c:h", table.options, NULL)) != -1;) {
        const struct option_spec *spec = find_spec(&table, code);
        if (spec != NULL)
            invocation->options[invocation->option_count++] =
                (struct given_option){.spec = spec, .value = optarg != NULL ? optarg : ""};
        else if (code != OPERAND)
            return refuse_option(code, argv[optind - 1], error);
        else
            invocation->operands[invocation->operand_count++] = optarg;
        if (invocation->command == NULL && invocation->operand_count > 0)
            return true;
    }
    invocation->trailing_count = (size_t)(argc - optind);
    while (optind < argc)
        invocation->operands[invocation->operand_count++] = argv[optind++];
    return true;
}

static bool choose_command(struct invocation *invocation, const struct command *const *commands,
                           struct error *error)
{
    const struct text name = text_of(invocation->operands[0]);
    const struct command *nearest = commands[0];
    while (*++commands != NULL)
        if (text_distance(name, text_of((*commands)->name)) <
            text_distance(name, text_of(nearest->name)))
            nearest = *commands;
    if (!text_is(name, nearest->name))
        return FAIL(error, "unknown command %.*s; the nearest is %s",
                    TEXT_ARGS(text_has(name, ':') ? TEXT("(a URL)") : name), nearest->name);
    invocation->command = nearest;
    return true;
}

static bool read_arguments(struct invocation *invocation, const struct command *const *commands,
                           int argc, char **argv, struct error *error)
{
    if (!parse(invocation, argc, argv, error))
        return false;
    if (invocation->operand_count == 0)
        return true;
    if (!choose_command(invocation, commands, error) || !parse(invocation, argc, argv, error))
        return false;
    invocation->operands++;
    invocation->operand_count--;
    return invocation->operand_count <= invocation->command->max_operands ||
           FAIL(error, "too many arguments");
}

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

static void print_overview(FILE *to, const struct command *const *commands)
{
    fputs("Usage: bulkhop COMMAND [OPTIONS]\n\nKeeps ", to);
    print_engines(to, false);
    fputs(" in step with RabbitMQ.\n\nCommands:\n", to);
    for (; *commands != NULL; commands++)
        fprintf(to, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
    print_options(to, "Options for every command", common_options);
    fputs("\n'bulkhop COMMAND --help' says more. Exit status: 0 done, 1 failed, 2 wrong usage or "
          "settings.\n",
          to);
}

static enum exit_status invoke(struct invocation *invocation, const struct command *const *commands,
                               struct error *error)
{
    const struct command *command = invocation->command;
    const bool asks_help = invocation_option(invocation, "help") != NULL;
    if (invocation_option(invocation, "version") != NULL) {
        puts("bulkhop " BULKHOP_VERSION);
    } else if (command == NULL) {
        print_overview(asks_help ? stdout : stderr, commands);
        return asks_help ? EXIT_DONE : EXIT_USAGE;
    } else if (asks_help) {
        printf("Usage: bulkhop %s %s\n\n%s\n", command->name, command->synopsis, command->details);
        print_options(stdout, "Options", command->options);
        print_options(stdout, "Options for every command", common_options);
    } else {
        return command->run(invocation, error);
    }
    return EXIT_DONE;
}

/* An error may quote what a server or a message said. */
static void print_error(struct outlet *outlet, const struct error *error)
{
    struct buffer line = {0};
    buffer_append(&line, TEXT("bulkhop: "));
    terminal_append_plain(&line, text_of(error->text));
    buffer_append_byte(&line, '\n');
    outlet_write_last(outlet, buffer_text(&line));
    buffer_free(&line);
}

enum exit_status command_dispatch(const struct command *const *commands, int argc, char **argv)
{
    struct invocation invocation = {0};
    struct error error = {0};
    enum exit_status status = EXIT_USAGE;
    const bool understood = read_arguments(&invocation, commands, argc, argv, &error);
    const bool is_service = invocation.command != NULL && invocation.command->is_service;
    invocation.outlet = outlet_open(STDERR_FILENO, is_service ? 0 : LINE_PATIENCE, &error);
    if (invocation.outlet == NULL)
        error_exit(error.text);
    if (understood)
        status = invoke(&invocation, commands, &error);
    else
        error_set(&error, "%s (see 'bulkhop %s%s--help')", error.text,
                  invocation.command ? invocation.command->name : "",
                  invocation.command ? " " : "");
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE) {
        error_set(&error, "cannot write to standard output");
        status = EXIT_FAILED;
    }
    if (status != EXIT_DONE && error.text[0] != '\0')
        print_error(invocation.outlet, &error);
    if (outlet_drain(invocation.outlet, is_service ? LOG_CLOSING_TIME : NEVER))
        outlet_close(invocation.outlet);
    settings_free(&invocation.settings);
    settings_free(&invocation.source_settings);
    arena_free(&invocation.arena);
    return status;
}

bool command_print(struct buffer *out)
{
    terminal_escape_json(out);
    const struct text text = buffer_text(out);
    fwrite(text.data, 1, text.size, stdout);
    buffer_free(out);
    return !ferror(stdout);
}
