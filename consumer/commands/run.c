#include <stdlib.h>

#include "admin/admin.h"
#include "commands/command.h"

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct settings *settings = &invocation->settings;
    if (!invocation_load(invocation, NEED_ALL, error))
        return EXIT_USAGE;

    struct service service;
    struct admin *admin = NULL;
    const bool good =
        service_create(&service, settings, invocation_option(invocation, "until-empty") != NULL,
                       error) &&
        (settings->admin.listen == NULL || (admin = admin_create(&service, error)) != NULL);
    if (good)
        service_run(&service);
    const bool admin_ended = admin == NULL || admin_destroy(admin);
    service_destroy(&service);
    if (good)
        LOG(&settings->log, LOG_INFO, "stopped");
    if (!admin_ended)
        _Exit(EXIT_SUCCESS);
    return good ? EXIT_DONE : EXIT_USAGE;
}

const struct command run_command = {
    .name = "run",
    .synopsis = "[--until-empty] [--replica I/M] [OPTIONS]",
    .summary = "consume the queues into the engine",
    .details =
        "Consumes the queues into the engine, in batches, and acks what the engine has stored.\n"
        "It waits out any outage. SIGTERM or SIGINT stops it cleanly; a second one, at once.",
    .options =
        (const struct option_spec[]){
            {"until-empty", NULL, "exit once the queues are drained", NULL},
            {"replica", "I/M", "prefer the shards of replica I of M", "queue.replica"},
            {0},
        },
    .run = run,
};
