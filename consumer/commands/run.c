#include <stdlib.h>
#include <sys/stat.h>

#include "admin/admin.h"
#include "commands/command.h"

/* One set of settings, and the admin listener, whose thread may use them after the pipelines are
 * gone. */
struct generation {
    struct generation *older;
    struct settings settings;
    struct admin *admin; /* NULL if there is none. */
};

struct runner {
    const struct invocation *invocation;
    struct service service;
    struct generation *current;
    struct generation *next; /* NULL unless a reload is under way. */
};

/* Frees the generations whose threads have ended. A thread can wait long for a server that hangs.
 */
static void free_generations(struct generation **list)
{
    for (struct generation *at; (at = *list) != NULL;) {
        if (at->admin != NULL && !admin_destroy(at->admin)) {
            list = &at->older;
            continue;
        }
        *list = at->older;
        settings_free(&at->settings);
        free(at);
    }
}

/* A pipe, as in --config <(...), would now read as empty, and the flags alone might pass for valid
 * settings. */
static bool may_reload(const struct runner *runner, struct error *error)
{
    const char *path = invocation_option(runner->invocation, "config");
    struct stat status;
    if (runner->service.until_empty)
        return FAIL(error, "--until-empty takes no reload");
    return path == NULL || stat(path, &status) != 0 || S_ISREG(status.st_mode) ||
           FAIL(error, "%s is not a file that can be read twice", path);
}

static void on_hangup(void *context)
{
    struct runner *runner = context;
    const struct log *log = &runner->current->settings.log;
    struct generation *next = memory_zeroed(1, sizeof(*next));
    struct error error;
    if (!may_reload(runner, &error) ||
        !invocation_load_into(runner->invocation, "", NEED_ALL, &next->settings, &error) ||
        !service_check(&runner->service, &next->settings, &error) ||
        !admin_check(&runner->service, &next->settings, &error)) {
        LOG(log, LOG_ERROR, "cannot reload; the settings stay as they were",
            FIELD_STRING("error", error.text));
        free_generations(&next);
        return;
    }
    LOG(log, LOG_INFO, "reloading");
    free_generations(&runner->next);
    runner->next = next;
    service_reload(&runner->service);
}

static bool start(struct runner *runner, struct error *error)
{
    struct generation *current = runner->current;
    return service_start(&runner->service, &current->settings, error) &&
           (current->settings.admin.listen == NULL ||
            (current->admin = admin_create(&runner->service, error)) != NULL);
}

static bool switch_settings(struct runner *runner, struct error *error)
{
    runner->next->older = runner->current;
    runner->current = runner->next;
    runner->next = NULL;
    if (!start(runner, error))
        return FAIL_IN(error, "cannot start again after a reload");
    free_generations(&runner->current->older);
    LOG(&runner->current->settings.log, LOG_INFO, "reloaded");
    return true;
}

/* With a thread that is stuck, nothing can be freed. */
static _Noreturn void exit_at_once(const struct log *log, enum exit_status status,
                                   const struct error *error)
{
    if (status != EXIT_DONE)
        LOG(log, LOG_ERROR, "failed", FIELD_STRING("error", error->text));
    outlet_drain(log->outlet, LOG_CLOSING_TIME);
    _Exit((int)status);
}

static void log_end(const struct runner *runner)
{
    const struct service *service = &runner->service;
    const bool parked = service->totals.parked > 0;
    LOG(&runner->current->settings.log, parked && service->until_empty ? LOG_WARN : LOG_INFO,
        "stopped", FIELD_NUMBER("stored", service->totals.stored),
        FIELD_NUMBER("skipped", service->totals.skipped),
        FIELD_NUMBER("parked", service->totals.parked),
        parked ? FIELD_STRING("advice", "see why with 'bulkhop dead summary'")
               : (struct log_field){0});
}

static enum exit_status serve(struct runner *runner, struct error *error)
{
    enum exit_status status = start(runner, error) ? EXIT_DONE : EXIT_USAGE;
    for (;;) {
        if (status == EXIT_DONE && !service_run(&runner->service, error))
            status = EXIT_FAILED;
        if (runner->current->admin != NULL)
            admin_quit(runner->current->admin);
        const bool ended = service_end(&runner->service);
        const bool reloads = status == EXIT_DONE && runner->service.reloading;
        if (!ended && reloads)
            error_set(error, "cannot reload while the old connections hang");
        if (!ended)
            exit_at_once(&runner->current->settings.log, reloads ? EXIT_FAILED : status, error);
        if (!reloads)
            break;
        status = switch_settings(runner, error) ? EXIT_DONE : EXIT_FAILED;
    }
    if (status != EXIT_USAGE)
        log_end(runner);
    return status;
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct runner runner = {.invocation = invocation,
                            .current = memory_zeroed(1, sizeof(struct generation))};
    service_create(&runner.service, invocation_option(invocation, "until-empty") != NULL, on_hangup,
                   &runner);
    const enum exit_status status =
        invocation_load_into(invocation, "", NEED_ALL, &runner.current->settings, error)
            ? serve(&runner, error)
            : EXIT_USAGE;
    const struct log log = runner.current->settings.log;
    free_generations(&runner.next);
    free_generations(&runner.current);
    if (runner.current != NULL)
        exit_at_once(&log, status, error);
    service_destroy(&runner.service);
    return status;
}

const struct command run_command = {
    .name = "run",
    .synopsis = "[--until-empty] [--replica I/M] [OPTIONS]",
    .summary = "consume the queues into the engine",
    .details =
        "Consumes the queues into the engine, in batches, and acks what the engine has stored.\n"
        "It waits out any outage. SIGTERM or SIGINT stops it cleanly; a second one, at once.\n"
        "SIGHUP reads the settings again.",
    .options =
        (const struct option_spec[]){
            {"until-empty", NULL, "exit once the queues are drained", NULL},
            {"replica", "I/M", "prefer the shards of replica I of M", "queue.replica"},
            {0},
        },
    .is_service = true,
    .run = run,
};
