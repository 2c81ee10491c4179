#include "commands/command.h"
#include "engine/engine.h"

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct buffer page = {0};
    (void)invocation, (void)error;
    settings_write_reference(engine_registry, &page);
    command_print(&page);
    return EXIT_DONE;
}

const struct command settings_command = {
    .name = "settings",
    .synopsis = "",
    .summary = "print the reference of all settings",
    .details = "Prints every setting with its type, default and meaning, in Markdown.",
    .run = run,
};
