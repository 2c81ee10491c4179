#include "commands/command.h"
#include "engine/engine.h"

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct buffer page = {0};
    (void)error;
    if (invocation_option(invocation, "json") != NULL)
        settings_write_json(engine_registry, &page);
    else
        settings_write_reference(engine_registry, &page);
    command_print(&page);
    return EXIT_DONE;
}

const struct command settings_command = {
    .name = "settings",
    .synopsis = "[--json]",
    .summary = "print the reference of all settings",
    .details = "Prints every setting with its type, default and meaning, in Markdown.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "print a JSON array instead, without the defaults", NULL},
            {0},
        },
    .run = run,
};
