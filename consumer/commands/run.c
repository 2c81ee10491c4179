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
    const enum exit_status status = !good                          ? EXIT_USAGE
                                    : service_run(&service, error) ? EXIT_DONE
                                                                   : EXIT_FAILED;
    const bool admin_ended = admin == NULL || admin_destroy(admin);
    const bool service_ended = service_destroy(&service);
    if (good && service_ended)
        LOG(&settings->log, LOG_INFO, "stopped");
    if (admin_ended && service_ended)
        return status;
    if (status != EXIT_DONE)
        LOG(&settings->log, LOG_ERROR, "failed", FIELD_STRING("error", error->text));
    _Exit((int)status);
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
