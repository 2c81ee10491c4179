#include "live/wait.h"

#include "commands/command.h"
#include "settings/quantity.h"

#define DEFAULT_TIMEOUT (60 * SECOND)

static bool read_timeout(const struct invocation *invocation, int64_t *timeout, struct error *error)
{
    const char *given = invocation_option(invocation, "timeout");
    return given == NULL || (quantity_parse_duration(text_of(given), timeout) && *timeout > 0) ||
           FAIL(error, "--timeout: expected a duration such as 60s, not \"%s\"", given);
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    int64_t timeout = DEFAULT_TIMEOUT;
    if (!read_timeout(invocation, &timeout, error) || !invocation_load(invocation, NEED_ALL, error))
        return EXIT_USAGE;
    struct runtime runtime = {.settings = &invocation->settings, .connection_name = "bulkhop wait"};
    enum exit_status status = EXIT_USAGE;
    if (runtime_open(&runtime, error) && wait_check(&runtime, error))
        status = wait_until_searchable(&runtime, timeout, error) ? EXIT_DONE : EXIT_FAILED;
    runtime_close(&runtime);
    return status;
}

const struct command wait_command = {
    .name = "wait",
    .synopsis = "[--timeout DURATION] [OPTIONS]",
    .summary = "wait until what the queues hold now is searchable",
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
