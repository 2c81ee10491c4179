/* Tries a sample's operations, one index after another, each in a scratch index like it.
 *
 * Every document goes as a plain write with no version, so none depends on what is stored, and none
 * leaves a tombstone. A pipeline could send a write on to a real index, so it is only simulated,
 * and its result is written. No write can skip a final pipeline, so that is simulated first, and
 * what it would send elsewhere is not written. */
#include <stdlib.h>

#include "check/sample.h"
#include "common/os/loop.h"
#include "stages/adapter.h"

#define MAX_SIMULATED 500
/* For each index. A search costs a refresh. */
#define MAX_QUERIES 100
/* For each index: the requests that may go into finding which documents have failed others. */
#define MAX_SPLITS 300
#define RETRIES 3

/* Of one index. */
struct rehearsal {
    struct sample *sample;
    struct stages *stages;
    const char *index;
    struct index_facts real, made;
    struct scratch scratch;
    bool may_move; /* What a pipeline sends to another index is tried there, later. */
    size_t queries, splits;
    struct error stop; /* Unless empty: why nothing more is tried. */
};

struct attempts {
    struct attempt **items;
    size_t count;
};

/* Gives a verdict on each attempt, in `arena`. */
typedef struct verdict *step_fn(struct rehearsal *, struct attempts, struct arena *arena);

static struct operation *operation_of(const struct attempt *attempt)
{
    return attempt->plan->operations;
}

static void end_attempt(struct attempt *attempt)
{
    free(attempt->plan);
    attempt->plan = NULL;
}

static struct attempts make_room(size_t count, struct arena *arena)
{
    return (struct attempts){
        .items = (struct attempt **)arena_alloc(arena, count, sizeof(struct attempt *))};
}

static bool is_pipeline(const struct rehearsal *rehearsal, struct text name)
{
    return engine_is_pipeline(rehearsal->sample->check->engine, name);
}

static struct text pipeline_of(const struct rehearsal *rehearsal, const struct attempt *attempt)
{
    const struct text named = operation_of(attempt)->pipeline;
    return named.size > 0 ? named : text_of(rehearsal->made.default_pipeline);
}

/* Why a failure here may be none in the real index; or NULL. */
static const char *find_doubt(const struct rehearsal *rehearsal, const struct attempt *attempt)
{
    if (rehearsal->scratch.model.lacks_templates)
        return WITHOUT_TEMPLATES;
    return operation_of(attempt)->kind == OPERATION_UPDATE && !attempt->is_query &&
                   (is_pipeline(rehearsal, pipeline_of(rehearsal, attempt)) ||
                    is_pipeline(rehearsal, text_of(rehearsal->made.final_pipeline)))
               ? "the pipeline saw only the update, and not the stored document"
               : NULL;
}

static void refuse(struct rehearsal *rehearsal, struct attempt *attempt, struct text words)
{
    const char *doubt = find_doubt(rehearsal, attempt);
    struct buffer error = {0};
    if (doubt != NULL)
        buffer_format(&error, "%s: ", doubt);
    buffer_append(&error, words);
    sample_note(rehearsal->sample, attempt->message,
                doubt != NULL ? TROUBLE_UNSURE : TROUBLE_PARKED, REASON_REFUSED,
                buffer_text(&error));
    buffer_free(&error);
    end_attempt(attempt);
}

static bool goes_on(const struct rehearsal *rehearsal)
{
    return rehearsal->stop.text[0] == '\0' && rehearsal->sample->failure.text[0] == '\0' &&
           !rehearsal->sample->runtime->interrupted;
}

static void drop(struct rehearsal *rehearsal, struct attempt *attempt)
{
    sample_at(rehearsal->sample, attempt->message)->writes -= !attempt->is_query;
    end_attempt(attempt);
}

static void leave_untried(struct rehearsal *rehearsal, struct attempt *attempt, struct text why)
{
    sample_note(rehearsal->sample, attempt->message, TROUBLE_UNTRIED, REASON_NONE, why);
    end_attempt(attempt);
}

/* Takes the step until each attempt has passed or ended, or the rehearsal has stopped. */
// NOLINTNEXTLINE(misc-no-recursion): each call has half as many attempts, or a retry less.
static void take_step(struct rehearsal *rehearsal, step_fn *step, struct attempts all, int retries)
{
    if (all.count == 0 || !goes_on(rehearsal))
        return;
    struct arena arena = {0};
    struct attempts unclear = make_room(all.count, &arena), again = make_room(all.count, &arena);
    const struct verdict *verdicts = step(rehearsal, all, &arena);
    for (size_t i = 0; i < all.count; i++) {
        const enum verdict_kind kind = verdicts[i].kind;
        const bool is_own = all.count == 1 || verdicts[i].named == NAMED_THIS;
        if (kind == VERDICT_REFUSED || (verdict_is_unclear(kind) && is_own))
            refuse(rehearsal, all.items[i], verdicts[i].error);
        else if (verdict_is_unclear(kind))
            unclear.items[unclear.count++] = all.items[i];
        else if ((kind == VERDICT_RETRY || kind == VERDICT_THROTTLED) && retries > 0)
            again.items[again.count++] = all.items[i];
        else if (kind == VERDICT_DROPPED)
            drop(rehearsal, all.items[i]);
        else if (kind == VERDICT_INDEX_DOWN)
            leave_untried(rehearsal, all.items[i], verdicts[i].error);
        else if (kind != VERDICT_STORED)
            error_set(&rehearsal->stop, "%s", verdicts[i].error.data);
    }
    if (unclear.count > 0 && (rehearsal->splits += 2) > MAX_SPLITS)
        error_set(&rehearsal->stop, "too many documents fail in %s; mend those first",
                  rehearsal->index);
    const size_t half = unclear.count / 2;
    take_step(rehearsal, step, (struct attempts){unclear.items, half}, retries);
    take_step(rehearsal, step, (struct attempts){unclear.items + half, unclear.count - half},
              retries);
    if (again.count > 0)
        loop_pause(rehearsal->sample->runtime->loop, SECOND);
    take_step(rehearsal, step, again, retries - 1);
    arena_free(&arena);
}

static void take_result(struct rehearsal *rehearsal, struct attempt *attempt,
                        struct operation result)
{
    struct plan *plan = NULL;
    if (rehearsal->may_move && !text_is(result.index, rehearsal->index)) {
        result.pipeline = text_of(rehearsal->sample->check->engine->no_pipeline);
        sample_add(rehearsal->sample, result, attempt->message, false);
    } else {
        plan = plan_of_operation(&result);
    }
    free(attempt->plan);
    attempt->plan = plan;
}

/* Each operation that passes becomes the pipeline's result. */
static struct verdict *try_pipeline(struct rehearsal *rehearsal, const char *name,
                                    struct operation *operations, size_t count, struct arena *arena)
{
    struct runtime *runtime = rehearsal->sample->runtime;
    struct verdict *verdicts = arena_alloc(arena, count, sizeof(*verdicts));
    scratch_keep(&rehearsal->scratch);
    runtime->engine->inspect->try_pipeline(runtime->catalog.client, name, operations, verdicts,
                                           count);
    return verdicts;
}

/* All have the same pipeline. */
static struct verdict *simulate(struct rehearsal *rehearsal, struct attempts all,
                                struct arena *arena)
{
    const char *name = arena_string(arena, pipeline_of(rehearsal, all.items[0]));
    struct operation *operations = arena_alloc(arena, all.count, sizeof(*operations));
    for (size_t i = 0; i < all.count; i++)
        operations[i] = *operation_of(all.items[i]);
    struct verdict *verdicts = try_pipeline(rehearsal, name, operations, all.count, arena);
    for (size_t i = 0; i < all.count; i++) {
        if (verdicts[i].kind == VERDICT_STORED)
            take_result(rehearsal, all.items[i], operations[i]);
    }
    return verdicts;
}

/* An engine with primary keys looks only at the last of a request's documents with one id. */
static struct operation aim(const struct rehearsal *rehearsal, const struct attempt *attempt,
                            size_t position, struct arena *arena)
{
    const struct engine *engine = rehearsal->sample->check->engine;
    struct operation write = *operation_of(attempt);
    const bool is_for_matches = write.kind == OPERATION_UPDATE && write.id.size == 0;
    write.kind = OPERATION_INDEX;
    write.index = text_of(rehearsal->scratch.name);
    write.pipeline = text_of(engine->no_pipeline);
    /* The update of a `where` would have the routing of each document that it finds. */
    if (write.routing.size == 0 && (rehearsal->real.routing != NULL || is_for_matches))
        write.routing = TEXT("0");
    if (engine->has_primary_keys)
        write.id = text_of(arena_format(
            arena, "line-%zu-%zu", sample_at(rehearsal->sample, attempt->message)->line, position));
    if (attempt->is_query) {
        struct query *query = arena_alloc(arena, 1, sizeof(*query));
        query->fields = write.document;
        write = (struct operation){.kind = OPERATION_DELETE, .index = write.index, .query = query};
    }
    return write;
}

static struct verdict *send_to_scratch(struct rehearsal *rehearsal, struct attempts all,
                                       struct arena *arena)
{
    struct operation *writes = arena_alloc(arena, all.count, sizeof(*writes));
    const struct operation **list =
        (const struct operation **)arena_alloc(arena, all.count, sizeof(struct operation *));
    for (size_t i = 0; i < all.count; i++) {
        writes[i] = aim(rehearsal, all.items[i], i, arena);
        list[i] = &writes[i];
    }
    return sample_run_job(rehearsal->sample, rehearsal->stages, list, all.count,
                          &rehearsal->scratch, arena);
}

/* Not every engine refuses a final pipeline's change of index. */
static struct verdict *simulate_final(struct rehearsal *rehearsal, struct attempts all,
                                      struct arena *arena)
{
    struct operation *writes = arena_alloc(arena, all.count, sizeof(*writes));
    for (size_t i = 0; i < all.count; i++)
        writes[i] = aim(rehearsal, all.items[i], i, arena);
    struct verdict *verdicts =
        try_pipeline(rehearsal, rehearsal->made.final_pipeline, writes, all.count, arena);
    for (size_t i = 0; i < all.count; i++)
        if (verdicts[i].kind == VERDICT_STORED &&
            !text_is(writes[i].index, rehearsal->scratch.name))
            verdicts[i] = (struct verdict){.kind = VERDICT_INDEX_DOWN,
                                           .error = TEXT("the final pipeline changes its index")};
    return verdicts;
}

static struct attempts list_unended(struct attempts all, struct arena *arena)
{
    struct attempts left = make_room(all.count, arena);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->plan != NULL)
            left.items[left.count++] = all.items[i];
    return left;
}

static void pass_final_pipeline(struct rehearsal *rehearsal, struct attempts all)
{
    if (!is_pipeline(rehearsal, text_of(rehearsal->made.final_pipeline)))
        return;
    for (size_t at = 0; at < all.count; at += MAX_SIMULATED) {
        const struct attempts some = {all.items + at, SMALLER(all.count - at, MAX_SIMULATED)};
        take_step(rehearsal, simulate_final, some, RETRIES);
    }
}

static void pass_pipelines(struct rehearsal *rehearsal, struct attempts batch, struct arena *arena)
{
    bool *is_taken = arena_alloc(arena, batch.count, sizeof(bool));
    for (size_t first = 0; first < batch.count; first++) {
        if (is_taken[first] || !is_pipeline(rehearsal, pipeline_of(rehearsal, batch.items[first])))
            continue;
        const struct text name = pipeline_of(rehearsal, batch.items[first]);
        struct attempts alike = make_room(MAX_SIMULATED, arena);
        for (size_t i = first; i < batch.count && alike.count < MAX_SIMULATED; i++) {
            if (is_taken[i] || !text_equal(pipeline_of(rehearsal, batch.items[i]), name))
                continue;
            is_taken[i] = true;
            alike.items[alike.count++] = batch.items[i];
        }
        take_step(rehearsal, simulate, alike, RETRIES);
    }
}

/* Tries the first of the attempts, and returns how many. They are ended, unless the rehearsal has
 * stopped. */
static size_t try_batch(struct rehearsal *rehearsal, struct attempt *all, size_t count)
{
    const struct batch_settings *limits = &rehearsal->sample->queue->batch;
    const size_t most = SMALLER(count, (size_t)limits->max_messages);
    struct arena arena = {0};
    struct attempts writes = make_room(most, &arena);
    size_t taken = 0;
    for (size_t bytes = 0; taken < most && bytes < (size_t)limits->max_bytes; taken++) {
        if (all[taken].plan == NULL)
            continue;
        sample_load(rehearsal->sample, &all[taken], &arena);
        bytes += all[taken].size;
        if (!all[taken].is_query)
            writes.items[writes.count++] = &all[taken];
    }
    pass_pipelines(rehearsal, writes, &arena);
    pass_final_pipeline(rehearsal, list_unended(writes, &arena));
    take_step(rehearsal, send_to_scratch, list_unended(writes, &arena), RETRIES);
    for (struct attempt *at = all; at < all + taken; at++)
        if (at->is_query && at->plan != NULL && rehearsal->queries++ < MAX_QUERIES)
            take_step(rehearsal, send_to_scratch, (struct attempts){&at, 1}, RETRIES);
    for (size_t i = 0; i < taken && goes_on(rehearsal); i++)
        end_attempt(&all[i]);
    arena_free(&arena);
    return taken;
}

/* Why the real index would refuse an operation, where the scratch index cannot show it; or NULL. */
static const char *foresee_refusal(const struct index_facts *real, const struct attempt *attempt)
{
    const struct operation *operation = operation_of(attempt);
    const bool is_delete = operation->kind == OPERATION_DELETE;
    const bool is_update = operation->kind == OPERATION_UPDATE;
    if (is_update && real->source_is_off)
        return "the index keeps no _source, so it cannot take an update";
    if (attempt->is_query || (is_update && operation->id.size == 0))
        return NULL;
    if (real->append_only && operation->kind != OPERATION_CREATE)
        return "a data stream takes only the op create";
    if (real->routing != NULL)
        return operation->routing.size > 0 && !text_is(operation->routing, real->routing)
                   ? "the alias has a routing, and refuses writes with another"
                   : NULL;
    return is_delete && real->needs_routing && operation->routing.size == 0
               ? "the index requires a routing"
               : NULL;
}

/* Ends the attempts that need no scratch index, and says whether others are left. */
static bool judge_kinds(struct rehearsal *rehearsal, struct attempt *all, size_t count)
{
    bool any_left = false;
    for (struct attempt *at = all; at < all + count; at++) {
        const char *refusal = foresee_refusal(&rehearsal->real, at);
        if (refusal != NULL)
            refuse(rehearsal, at, text_of(refusal));
        else if (!at->is_query && operation_of(at)->kind == OPERATION_DELETE)
            end_attempt(at);
        any_left |= at->plan != NULL;
    }
    return any_left;
}

static void try_in_scratch(struct rehearsal *rehearsal, struct attempt *all, size_t count)
{
    struct check *check = rehearsal->sample->check;
    struct scratch *scratch = &rehearsal->scratch;
    struct error error;
    const struct index_declaration *declaration =
        declarations_find(&check->settings->sink, text_of(rehearsal->index));
    if (!rehearsal->real.exists && rehearsal->real.cannot_be_created && declaration == NULL)
        error_set(&rehearsal->stop,
                  "%s does not exist, and the engine does not create it on a write",
                  rehearsal->index);
    else if (scratch_open(scratch, rehearsal->index, declaration, &error) == SCRATCH_MADE)
        check->engine->inspect->describe_index(scratch->catalog->client, scratch->name,
                                               &rehearsal->made);
    else
        error_set(&rehearsal->stop, "cannot make the scratch index %s like %s: %s", scratch->name,
                  rehearsal->index, error.text);
    for (size_t tried = 0; tried < count && goes_on(rehearsal);)
        tried += try_batch(rehearsal, all + tried, count - tried);
    if (scratch->birth != NULL && scratch->model.lacks_templates)
        check_report(check, FINDING_WARNING, "sample: %s is " WITHOUT_TEMPLATES, rehearsal->index);
    if (!scratch_close(scratch, &error))
        check_report(check, FINDING_PROBLEM, "sample: %s", error.text);
}

/* A scratch index takes writes even if the real one is closed, blocked or forbidden. */
static bool takes_writes(struct rehearsal *rehearsal)
{
    struct runtime *runtime = rehearsal->sample->runtime;
    struct error error;
    return runtime->engine->inspect->try_index(runtime->catalog.client, rehearsal->index, &error) ||
           FAIL(&rehearsal->stop, "%s takes no writes: %s", rehearsal->index, error.text);
}

/* All are for one index. */
static void try_index(struct sample *sample, struct stages *stages, struct attempt *all,
                      size_t count, bool may_move)
{
    struct runtime *runtime = sample->runtime;
    struct rehearsal rehearsal = {
        .sample = sample,
        .stages = stages,
        .index = arena_string(&runtime->arena, operation_of(all)->index),
        .scratch = {.catalog = &runtime->catalog, .name = check_name_scratch(sample->check)},
        .may_move = may_move,
    };
    if (goes_on(&rehearsal) && takes_writes(&rehearsal))
        runtime->engine->inspect->describe_index(runtime->catalog.client, rehearsal.index,
                                                 &rehearsal.real);
    if (goes_on(&rehearsal) && judge_kinds(&rehearsal, all, count))
        try_in_scratch(&rehearsal, all, count);
    for (size_t i = 0; i < count; i++)
        if (all[i].plan != NULL)
            leave_untried(&rehearsal, &all[i], text_of(rehearsal.stop.text));
}

/* Within an index the order stays, since the first value of a new field decides its type. */
static int compare_attempts(const void *one, const void *other)
{
    const struct attempt *a = one, *b = other;
    const int order = text_compare(operation_of(a)->index, operation_of(b)->index);
    return order != 0 ? order : (a->message > b->message) - (a->message < b->message);
}

static void try_indexes(struct sample *sample, struct stages *stages, bool may_move)
{
    struct buffer attempts = sample->attempts;
    struct attempt *all = (void *)attempts.data;
    const size_t count = attempts.size / sizeof(*all);
    sample->attempts = (struct buffer){0};
    if (count > 0)
        qsort(all, count, sizeof(*all), compare_attempts);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count; end++)
            if (!text_equal(operation_of(&all[end])->index, operation_of(&all[first])->index))
                break;
        try_index(sample, stages, all + first, end - first, may_move);
    }
    buffer_free(&attempts);
}

bool rehearsal_run(struct sample *sample, struct error *error)
{
    struct runtime *runtime = sample->runtime;
    struct sink_settings sink = runtime->settings->sink;
    sink.tombstones = sink.journal = NULL;
    sink.versioned = (struct strings){0};
    sink.version_fields = (struct pairs){0};
    const struct stages_options options = {
        .sink = &sink, .batch = &sample->queue->batch, .fetch = &sample->queue->mapping.fetch};
    struct stages *stages = stages_open(runtime->loop, NULL, &runtime->log, &options, error);
    if (stages == NULL)
        return false;
    runtime->catalog.client->task_patience = sink.timeout;
    try_indexes(sample, stages, true);
    try_indexes(sample, stages, false);
    stages_destroy(stages);
    return runtime_turn(runtime, 0, error) &&
           (sample->failure.text[0] == '\0' || FAIL(error, "%s", sample->failure.text));
}
