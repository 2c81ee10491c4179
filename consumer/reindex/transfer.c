/* Carrying documents over: each is looked up in the live index, and written to the other as it is,
 * or deleted there. One that is gone without a delete is left alone: the live index may have been
 * lost, or the delete's entry is still to come. */
#include <stdlib.h>

#include "common/os/loop.h"
#include "common/os/progress.h"
#include "engine/inspect.h"
#include "reindex/steps.h"
#include "settings/declarations.h"

#define FIRST_LOOKUP 16
#define LARGEST_LOOKUP 500
#define LOOKUP_BYTES ((size_t)2 << 20)
#define RETRY_PAUSE (SECOND / 4)

struct key {
    struct operation operation; /* First, so that a found document leads back here. */
    struct transfer *transfer;
    int64_t version;
    bool should_exist;
    struct plan *plan; /* Once the document has been looked up, unless it is lost. */
};

struct transfer {
    struct rebuild *rebuild;
    const char *from;
    int64_t deadline;
    struct index_facts facts;
    struct pipeline *pipeline;

    struct key keys[LARGEST_LOOKUP];
    const struct operation *lookup[LARGEST_LOOKUP];
    size_t count, limit, found_bytes;
    struct arena arena; /* Has the keys' texts. */
    bool is_waiting, has_found;
    struct error failure; /* Of the latest lookup. */
};

/* Two indexes count their own versions apart, so only a publisher's goes along. */
static void choose_version(const struct runtime *runtime, int64_t given,
                           const struct stored *stored, struct operation *write)
{
    if (!runtime->engine->has_versions)
        return;
    write->versioned = given != UNVERSIONED;
    write->version = stored->revision.exists ? stored->revision.version : given;
    write->keeps_version = write->reads_state =
        !write->versioned && stored->revision.exists &&
        declarations_have_versions(&runtime->settings->sink, write->index);
}

static void on_found(const struct operation *operation, const struct stored *stored)
{
    struct transfer *transfer = ((const struct key *)operation)->transfer;
    struct key *key = &transfer->keys[(const struct key *)operation - transfer->keys];
    const struct runtime *runtime = transfer->rebuild->runtime;
    const bool exists = stored->revision.exists;
    struct operation write = {.kind = exists ? OPERATION_INDEX : OPERATION_DELETE,
                              .index = text_of(runtime->index),
                              .id = operation->id,
                              .routing = operation->routing,
                              .pipeline = exists ? text_of(runtime->engine->no_pipeline) : TEXT(""),
                              .document = exists ? stored->document : TEXT("")};
    choose_version(runtime, key->version, stored, &write);
    transfer->found_bytes += stored->document.size;
    transfer->has_found |= exists;
    free(key->plan);
    key->plan = exists || !key->should_exist ? plan_of_operation(&write) : NULL;
}

static void on_looked_up(void *context, const struct verdict *verdicts)
{
    struct transfer *transfer = context;
    transfer->is_waiting = false;
    transfer->failure.text[0] = '\0';
    for (size_t i = 0; i < transfer->count; i++)
        if (verdicts[i].kind != VERDICT_STORED)
            error_set(&transfer->failure, "cannot read %s: %.*s", transfer->from,
                      (int)verdicts[i].error.size, verdicts[i].error.data);
}

static bool turn(struct transfer *transfer, struct error *error)
{
    struct rebuild *rebuild = transfer->rebuild;
    const char *failure = pipeline_look(transfer->pipeline).failure;
    return (failure == NULL || FAIL(error, "%s", failure)) &&
           (clock_now() < transfer->deadline ||
            FAIL(error, "the last changes took too long to carry over")) &&
           runtime_turn(rebuild->runtime, SECOND / 10, error) &&
           (!lock_is_lost(&rebuild->lock) || owner_confirm(rebuild, error));
}

static void forget_keys(struct transfer *transfer)
{
    while (transfer->count > 0)
        free(transfer->keys[--transfer->count].plan);
    arena_free(&transfer->arena);
}

/* With `keeps_version`, an index that has no _source still says whether the document exists. */
static bool choose_keys(struct transfer *transfer, struct error *error)
{
    struct ledger *ledger = &transfer->rebuild->carry.ledger;
    forget_keys(transfer);
    while (transfer->count < transfer->limit && ledger->due_count > 0) {
        struct due_document due;
        struct key *key = &transfer->keys[transfer->count];
        if (!ledger_take(ledger, &due, error))
            return false;
        *key = (struct key){.operation = {.index = text_of(transfer->from),
                                          .id = arena_text(&transfer->arena, due.id),
                                          .routing = arena_text(&transfer->arena, due.routing),
                                          .keeps_version = true},
                            .transfer = transfer,
                            .version = due.version,
                            .should_exist = due.should_exist};
        transfer->lookup[transfer->count++] = &key->operation;
    }
    return true;
}

/* A lookup in flight points into the transfer, so giving up on it closes the history. */
static bool look_up_once(struct transfer *transfer, struct error *error)
{
    struct history *history = &transfer->rebuild->carry.history;
    const struct sink_job job = {.operations = transfer->lookup,
                                 .count = transfer->count,
                                 .on_found = on_found,
                                 .with_vectors = true,
                                 .done = on_looked_up,
                                 .context = transfer};
    transfer->is_waiting = true;
    transfer->found_bytes = 0;
    history->outside->send(history->outside, &job);
    while (transfer->is_waiting) {
        if (!turn(transfer, error)) {
            history_close(history);
            return false;
        }
    }
    return true;
}

static bool look_up(struct transfer *transfer, struct error *error)
{
    struct runtime *runtime = transfer->rebuild->runtime;
    const int64_t end = clock_now() + runtime->settings->sink.timeout;
    while (look_up_once(transfer, error)) {
        if (transfer->failure.text[0] == '\0')
            return true;
        if (clock_now() >= SMALLER(end, transfer->deadline - RETRY_PAUSE))
            return FAIL(error, "%s", transfer->failure.text);
        loop_pause(runtime->loop, RETRY_PAUSE);
    }
    return false;
}

static bool check_whole(const struct transfer *transfer, struct error *error)
{
    const struct index_facts *facts = &transfer->facts;
    const bool rolls_back = transfer->rebuild->course.goal == GOAL_ROLLBACK;
    return !transfer->has_found || !(facts->source_is_off || facts->source_is_partial) ||
           FAIL(error, "changes cannot be carried over from %s, as its _source is incomplete; %s",
                transfer->from,
                rolls_back ? "--force brings the old index back without them"
                           : "'abort', and export in a COMMAND; or go on without them, with "
                             "'finish --set sink.journal='");
}

static bool feed(struct transfer *transfer, struct error *error)
{
    const size_t fitting = 1 + LOOKUP_BYTES / (1 + transfer->found_bytes / transfer->count);
    transfer->limit = SMALLER(SMALLER(fitting, 4 * transfer->limit), LARGEST_LOOKUP);
    for (size_t i = 0; i < transfer->count; i++) {
        struct key *key = &transfer->keys[i];
        if (key->plan == NULL) {
            ledger_note_loss(&transfer->rebuild->carry.ledger, key->operation.id,
                             key->operation.routing);
            continue;
        }
        while (!pipeline_look(transfer->pipeline).hungry)
            if (!turn(transfer, error))
                return false;
        pipeline_feed_plan(transfer->pipeline, key->plan);
        key->plan = NULL;
    }
    return true;
}

static bool write_all(struct transfer *transfer, struct error *error)
{
    const struct ledger *ledger = &transfer->rebuild->carry.ledger;
    const int64_t total = ledger->due_count;
    struct progress progress;
    bool good = true;
    progress_begin(&progress, &transfer->rebuild->runtime->log, "carrying changes over");
    while (good && ledger->due_count > 0) {
        progress_show(&progress, total - ledger->due_count, total);
        good = choose_keys(transfer, error) && look_up(transfer, error) &&
               check_whole(transfer, error) && feed(transfer, error);
    }
    if (good)
        pipeline_feed_end(transfer->pipeline);
    while (good && !pipeline_look(transfer->pipeline).at_end)
        good = turn(transfer, error);
    progress_end(&progress);
    return good;
}

static uint64_t on_outcome(void *ledger, const struct outcome *outcome)
{
    if (outcome->operation != NULL)
        ledger_note_write(ledger, outcome->operation->id, outcome->operation->routing,
                          outcome->reason != REASON_NONE);
    return 0;
}

static bool find_origin(struct transfer *transfer, struct error *error)
{
    struct runtime *runtime = transfer->rebuild->runtime;
    struct index_look live;
    if (!runtime_look_at_index(runtime, runtime->index, &live, error))
        return false;
    transfer->from = live.aliased != NULL ? live.aliased : runtime->index;
    if (live.exists)
        runtime->engine->inspect->describe_index(runtime->catalog.client, transfer->from,
                                                 &transfer->facts);
    return !transfer->facts.is_hidden ||
           FAIL(error, "cannot read the mapping of %s, to see that its _source is complete",
                transfer->from);
}

static bool run(struct transfer *transfer, const char *into, struct error *error)
{
    struct rebuild *rebuild = transfer->rebuild;
    struct runtime *runtime = rebuild->runtime;
    const struct queue_settings *model =
        source_choose_model(runtime, &rebuild->options->shared.source);
    const struct feed_input input = {.name = transfer->from,
                                     .listener = {on_outcome, &rebuild->carry.ledger}};
    struct pipeline_setup setup;
    if (!runtime_set_up_pipeline(runtime, model, into, &setup, error))
        return false;
    /* What is carried has passed no pipeline of the new index, so a republish must not skip it. */
    setup.target.provenance = PROVENANCE_REPAIRS;
    if ((transfer->pipeline = pipeline_from_feed(runtime->loop, &setup, &input, error)) == NULL)
        return false;
    const bool good = write_all(transfer, error);
    runtime_end_pipeline(runtime, transfer->pipeline);
    forget_keys(transfer);
    return good;
}

bool transfer_documents(struct rebuild *rebuild, const char *into, int64_t deadline,
                        struct error *error)
{
    struct transfer *transfer = memory_zeroed(1, sizeof(*transfer));
    transfer->rebuild = rebuild;
    transfer->deadline = deadline;
    transfer->limit = FIRST_LOOKUP;
    const bool good = find_origin(transfer, error) && run(transfer, into, error);
    free(transfer);
    return good;
}
