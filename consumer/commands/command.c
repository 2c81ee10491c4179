#include "commands/command.h"

#include <assert.h>
#include <getopt.h>

#include "commands/help.h"
#include "engine/declared.h"
#include "model/version.h"

#define MAX_OPTIONS 40
#define FIRST_OPTION 256 /* What getopt_long returns for the first long option. */
#define OPERAND 1

extern char **environ;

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

static enum exit_status invoke(struct invocation *invocation, const struct command *const *commands,
                               struct error *error)
{
    const bool asks_help = invocation_option(invocation, "help") != NULL;
    if (invocation_option(invocation, "version") != NULL) {
        puts("bulkhop " BULKHOP_VERSION);
    } else if (invocation->command == NULL) {
        help_print_overview(asks_help ? stdout : stderr, commands, common_options);
        return asks_help ? EXIT_DONE : EXIT_USAGE;
    } else if (asks_help) {
        help_print_command(invocation->command, common_options);
    } else {
        return invocation->command->run(invocation, error);
    }
    return EXIT_DONE;
}

enum exit_status command_dispatch(const struct command *const *commands, int argc, char **argv)
{
    struct invocation invocation = {0};
    struct error error = {0};
    enum exit_status status = EXIT_USAGE;
    if (read_arguments(&invocation, commands, argc, argv, &error))
        status = invoke(&invocation, commands, &error);
    else
        error_set(&error, "%s (see 'bulkhop %s%s--help')", error.text,
                  invocation.command ? invocation.command->name : "",
                  invocation.command ? " " : "");
    fflush(stdout);
    if (status != EXIT_DONE && error.text[0] != '\0')
        fprintf(stderr, "bulkhop: %s\n", error.text);
    settings_free(&invocation.settings);
    settings_free(&invocation.source_settings);
    arena_free(&invocation.arena);
    return status;
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->option_count; i-- > 0;)
        if (strcmp(invocation->options[i].spec->name, name) == 0)
            return invocation->options[i].value;
    return NULL;
}

struct strings invocation_values(struct invocation *invocation, const char *name)
{
    struct strings values = {
        .items = arena_alloc(&invocation->arena, invocation->option_count, sizeof(char *))};
    for (size_t i = 0; i < invocation->option_count; i++)
        if (strcmp(invocation->options[i].spec->name, name) == 0)
            values.items[values.count++] = invocation->options[i].value;
    return values;
}

void invocation_drop_option(struct invocation *invocation, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < invocation->option_count; i++)
        if (strcmp(invocation->options[i].spec->name, name) != 0)
            invocation->options[kept++] = invocation->options[i];
    invocation->option_count = kept;
}

bool invocation_count(const struct invocation *invocation, const char *name, size_t *count,
                      struct error *error)
{
    const char *given = invocation_option(invocation, name);
    int64_t number;
    if (given == NULL)
        return true;
    if (!text_to_integer(text_of(given), &number) || number < 1)
        return FAIL(error, "--%s: expected a whole number from 1, not \"%s\"", name, given);
    *count = (size_t)number;
    return true;
}

static bool check_definitions(const struct sink_settings *sink, struct error *error)
{
    for (size_t i = 0; i < sink->declared.count; i++) {
        const struct index_declaration *at = &sink->declared.items[i];
        if (at->path != NULL && !engine_of(sink->engine)->declared->check(at->definition, error))
            return FAIL_IN(error, "mapping.definition: %s", at->path);
    }
    return true;
}

bool invocation_load(struct invocation *invocation, unsigned needs, struct error *error)
{
    return invocation_load_without(invocation, "", needs, error);
}

bool invocation_load_without(struct invocation *invocation, const char *left_out, unsigned needs,
                             struct error *error)
{
    struct settings_flag *flags =
        arena_alloc(&invocation->arena, invocation->option_count, sizeof(*flags));
    struct settings_sources sources = {.file = invocation_option(invocation, "config"),
                                       .environment = (const char *const *)environ,
                                       .flags = flags,
                                       .needs = needs,
                                       .engines = engine_registry};
    for (size_t i = 0; i < invocation->option_count; i++) {
        const struct given_option *option = &invocation->options[i];
        const char *spelling = arena_format(&invocation->arena, "--%s", option->spec->name);
        struct text value = text_of(option->value);
        struct text name = text_of(option->spec->setting);
        if (strcmp(spelling, "--set") == 0 && !text_has(value, '='))
            return FAIL(error, "--set: expected KEY=VALUE");
        if (strcmp(spelling, "--set") == 0)
            name = text_cut(&value, '=');
        else if (name.size == 0 || text_is_among(text_of(option->spec->name), left_out))
            continue;
        flags[sources.flag_count++] = (struct settings_flag){
            .spelling = spelling, .name = text_trim(name), .value = value.data};
    }
    return settings_load(&invocation->settings, &sources, error) &&
           check_definitions(&invocation->settings.sink, error);
}

bool invocation_load_into(const struct invocation *invocation, unsigned needs,
                          struct settings *settings, struct error *error)
{
    struct invocation again = {.command = invocation->command,
                               .options = invocation->options,
                               .option_count = invocation->option_count};
    const bool good = invocation_load(&again, needs, error);
    *settings = again.settings;
    arena_free(&again.arena);
    return good;
}

const struct sink_settings *invocation_load_source(struct invocation *invocation,
                                                   struct error *error)
{
    const struct settings_sources sources = {.file = invocation_option(invocation, "from-config"),
                                             .environment = (const char *const *)environ,
                                             .needs = NEED_SINK,
                                             .engines = engine_registry,
                                             .file_only = true};
    if (sources.file == NULL)
        return &invocation->settings.sink;
    if (settings_load(&invocation->source_settings, &sources, error))
        return &invocation->source_settings.sink;
    error_prefix(error, "--from-config");
    return NULL;
}

void command_print(struct buffer *out)
{
    const struct text text = buffer_text(out);
    fwrite(text.data, 1, text.size, stdout);
    buffer_free(out);
}
