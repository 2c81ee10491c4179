#include "live/wait.h"

#include "commands/command.h"

#define DEFAULT_TIMEOUT (60 * SECOND)

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct runtime runtime = {.settings = &invocation->settings, .connection_name = "bulkhop wait"};
    int64_t timeout = DEFAULT_TIMEOUT;
    if (!invocation_duration(invocation, "timeout", "60s", &timeout, error) ||
        !invocation_load(invocation, NEED_ALL, error) || !runtime_open(&runtime, error))
        return EXIT_USAGE;
    enum exit_status status = EXIT_USAGE;
    if (wait_check(&runtime, error))
        status = wait_until_searchable(&runtime, timeout, error) ? EXIT_DONE : EXIT_FAILED;
    runtime_close(&runtime);
    return status;
}

const struct command wait_command = {
    .name = "wait",
    .synopsis = "[--timeout DURATION] [OPTIONS]",
    .summary = "wait until what is in the queues now is searchable",
    .details =
        "Exits 0 once every message that was in the queues when it began is stored, skipped or\n"
        "parked, and the indexes are refreshed. At the time-out it exits 1, and says why.",
    .options =
        (const struct option_spec[]){
            {"timeout", "DURATION", "how long to wait (60s)", NULL},
            {0},
        },
    .run = run,
};
