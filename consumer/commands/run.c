#include "commands/command.h"
#include "pipeline/service.h"

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const bool until_empty = invocation_option(invocation, "until-empty") != NULL;
    return invocation_load(invocation, NEED_ALL, error) &&
                   service_run(&invocation->settings, until_empty, error)
               ? EXIT_DONE
               : EXIT_USAGE;
}

const struct command run_command = {
    .name = "run",
    .synopsis = "[--until-empty] [OPTIONS]",
    .summary = "consume the queues into the engine",
    .details =
        "Consumes the queues into the engine, in batches, and acks what the engine has stored.\n"
        "It waits out any outage. SIGTERM or SIGINT stops it cleanly; a second one, at once.",
    .options =
        (const struct option_spec[]){
            {"until-empty", NULL, "exit once the queues are drained", NULL},
            {0},
        },
    .run = run,
};
