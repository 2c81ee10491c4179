/* The order of the steps. A change is either published before the catch-up queues are bound, and
 * then both the source and the index have it, or it is known from those queues. */
#include "verify/verify.h"

#include <inttypes.h>

#include "reindex/live.h"
#include "reindex/wait.h"
#include "verify/steps.h"

/* The id names the catch-up queues, so a second run finds those of one that was killed. */
static bool describe_run(struct rebuild *rebuild, struct error *error)
{
    const char *index = rebuild->options->index;
    struct record *record = &rebuild->record;
    record_read(TEXT(""), &rebuild->arena, record, error);
    record->index = record->new_index = index;
    record->id =
        arena_format(&rebuild->arena, "verify-%.14s", rebuild_digest(rebuild, text_of(index)));
    return rebuild->options->no_live || live_find(rebuild, &record->live, error);
}

/* What a killed run has left of its COMMAND's messages would pass for the truth of today. */
static bool check_age(struct rebuild *rebuild, struct error *error)
{
    const struct rebuild_options *options = rebuild->options;
    bool old;
    if (!load_is_old(rebuild, &old, error))
        return false;
    if (old && options->command != NULL)
        return FAIL(error, "the queue %s has messages from before COMMAND; purge it first",
                    options->source.name);
    /* A shell starts both ends of a pipe at once, so its export precedes the catch-up. */
    old |= options->source.kind == FROM_STDIN && options->command == NULL;
    if (old && !options->no_live)
        LOG(&rebuild->log, LOG_WARN,
            "the source is older than this run, so the changes in between will look like drift; "
            "export in a COMMAND",
            FIELD_STRING("source", options->source.written));
    return true;
}

static bool prepare(struct verification *verification, struct error *error)
{
    struct rebuild *rebuild = verification->rebuild;
    return (rebuild->options->no_live || wait_check(rebuild, error)) &&
           load_check_source(rebuild, error) && describe_run(rebuild, error) &&
           guards_pass_index(verification, error) && check_age(rebuild, error) &&
           (!rebuild_has_broker(rebuild) || lock_take(rebuild, error));
}

static bool await_live(struct rebuild *rebuild, struct error *error)
{
    return rebuild->options->no_live || wait_until_settled(rebuild, error);
}

static bool take_operation(void *context, const struct operation *operation, struct error *error)
{
    struct verification *verification = context;
    return (operation->kind == OPERATION_DELETE ||
            guards_pass_pipeline(verification, operation->pipeline, error)) &&
           changes_check(&verification->changes, error) &&
           expected_add(&verification->expected, operation, error);
}

/* The document of a message that cannot be mapped would look extra. */
static bool read_source(struct verification *verification, struct error *error)
{
    struct rebuild *rebuild = verification->rebuild;
    struct verify_result *result = verification->result;
    struct load_record entry;
    const bool good =
        load_divert(rebuild, &(struct diversion){take_operation, verification}, &entry, error);
    result->messages = entry.processed;
    result->parked = entry.parked;
    if (!good)
        return FAIL(error, "%s; nothing was written", error->text);
    return result->parked <= rebuild->options->max_parked ||
           FAIL(error,
                "nothing was written: %" PRId64 " of the source's messages cannot be mapped, as "
                "the log says; mend them, or give --max-parked %" PRId64 " to do without them",
                result->parked, result->parked);
}

/* In a cluster, a message that missed the binding may land behind the first marker. So it waits
 * twice. */
static bool compare(struct verification *verification, struct error *error)
{
    struct rebuild *rebuild = verification->rebuild;
    sync_client_set_patience(rebuild->catalog.client, rebuild->settings->sink.timeout);
    return changes_open(&verification->changes, rebuild, error) && await_live(rebuild, error) &&
           read_source(verification, error) && await_live(rebuild, error) &&
           survey_index(verification, error) &&
           changes_catch_up(&verification->changes, clock_now() + rebuild->options->wait_timeout,
                            error);
}

static bool repair(struct verification *verification, struct error *error)
{
    int64_t deletes;
    return sift_count_deletes(verification, &deletes, error) &&
           guards_pass_repair(verification, deletes, error) && repair_index(verification, error);
}

static bool count_rest(struct verification *verification, struct error *error)
{
    struct finding finding;
    while (findings_count(&verification->findings) > 0)
        if (!sift_take(verification, &finding, error))
            return false;
    verification->result->compared = true;
    return true;
}

static bool judge(const struct verification *verification, struct error *error)
{
    const struct verify_result *result = verification->result;
    const int64_t newer = result->differences[DIFFERENCE_NEWER].count;
    int64_t left = -result->repaired;
    for (enum difference kind = DIFFERENCE_MISSING; kind < DIFFERENCE_COUNT; kind++)
        left += result->differences[kind].count;
    if (left == 0)
        return true;
    if (!verification->options->repair)
        return FAIL(error, "%" PRId64 " %s%s", left,
                    left == 1 ? "document differs" : "documents differ",
                    left <= newer ? ""
                    : left == 1   ? "; --repair mends it"
                                  : "; --repair mends them");
    return FAIL(error, "%" PRId64 " %s: %s", left,
                left == 1 ? "document still differs" : "documents still differ",
                left == newer ? "the index has a higher version of them than the source"
                              : "the engine refused them, as the log says, or knows of a higher "
                                "version than the source's");
}

static bool conclude(struct verification *verification, struct error *error)
{
    struct error ignored;
    const bool repaired = !verification->options->repair || repair(verification, error);
    return count_rest(verification, repaired ? error : &ignored) && repaired &&
           judge(verification, error);
}

/* The queues expire by themselves, so this is no reason to fail. */
static void clean_up(struct verification *verification)
{
    struct error error;
    if (!changes_close(&verification->changes, &error))
        LOG(&verification->rebuild->log, LOG_WARN, "the catch-up queues are left to expire",
            FIELD_STRING("error", error.text));
    findings_clear(&verification->findings);
    expected_free(&verification->expected);
}

bool verify_run(struct rebuild *rebuild, const struct verify_options *options,
                struct verify_result *result, struct error *error)
{
    struct verification verification = {rebuild, options, result,
                                        .expected.merges_objects = rebuild->engine->merges_objects};
    *result = (struct verify_result){0};
    const bool good = prepare(&verification, error) && compare(&verification, error) &&
                      conclude(&verification, error);
    clean_up(&verification);
    return good;
}

void verify_free_result(struct verify_result *result)
{
    for (size_t kind = 0; kind < DIFFERENCE_COUNT; kind++)
        tally_free(&result->differences[kind]);
}
