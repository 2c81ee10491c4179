#include "check/check.h"
#include "commands/command.h"

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    if (!invocation_load(invocation, NEED_ALL, error))
        return EXIT_USAGE;
    struct check check = {.settings = &invocation->settings,
                          .engine = engine_of(invocation->settings.sink.engine)};
    if (!check_settings(&check, error))
        return EXIT_USAGE;
    if (invocation_option(invocation, "offline") == NULL) {
        check_broker(&check);
        check_engine(&check);
    }
    if (check.problems == 0)
        return EXIT_DONE;
    error_set(error, "found %zu problem%s", check.problems, check.problems == 1 ? "" : "s");
    return EXIT_FAILED;
}

const struct command check_command = {
    .name = "check",
    .synopsis = "[--offline] [OPTIONS]",
    .summary = "validate settings, broker, queues, engine and rights",
    .details =
        "Validates the settings, the broker, the queues, the engine and the rights on them, and\n"
        "says how to mend what is wrong. It warns where a delivery promise is not kept;\n"
        "warnings leave the exit status 0. It changes no queue, message or document.",
    .options =
        (const struct option_spec[]){
            {"offline", NULL, "check the settings alone", NULL},
            {0},
        },
    .run = run,
};
