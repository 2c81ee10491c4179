/* Each document goes through the steps below, and all that are at one step share a request.
 *
 * A write's condition guards against other writers, except where a create races a delete that finds
 * nothing. So each then looks for the other: the create at the tombstones, and the delete at the
 * document. At least one of them sees what the other wrote. */
#include "lookup/resolver.h"

#include <stdlib.h>

#include "batch/fold.h"
#include "common/json/edit.h"
#include "common/os/clock.h"
#include "engine/read.h"
#include "lookup/tombstone.h"

#define MAX_LOOKS 8

enum step {
    STEP_LOOK,
    STEP_READ_TOMBSTONES,
    STEP_WRITE_TOMBSTONES,
    STEP_WRITE,
    STEP_REREAD_TOMBSTONES,
    STEP_DONE,
};

struct resolver {
    struct sink *sink;
    const struct sink_settings *settings;
    const struct engine *engine;
    struct list jobs;
    uint64_t replays;
    struct buffer settled; /* Since the last replay: hashes of the indexes' names. */
};

struct document {
    struct fold fold;
    struct revision revision;
    enum step step;
    uint32_t looks;
};

/* One operation of the request in flight. */
struct item {
    struct operation operation;
    struct document *document;
    unsigned slot;
};

struct resolution {
    struct list link;
    struct resolver *resolver;
    struct sink_job job;
    struct verdict *verdicts;
    struct document *documents;
    size_t count;
    enum step step;
    uint64_t replays;                /* The resolver's, when it began. */
    struct buffer items, operations; /* Of struct item, and of pointers to their operations. */
    struct arena arena;
};

static void advance(struct resolution *resolution);

static struct item *item_at(const struct resolution *resolution, size_t position)
{
    return (struct item *)(void *)resolution->items.data + position;
}

static size_t count_items(const struct resolution *resolution)
{
    return resolution->items.size / sizeof(struct item);
}

static void fail(struct resolution *resolution, struct document *document, struct verdict failure)
{
    if (document->step == STEP_DONE)
        return;
    failure.error.data = arena_string(&resolution->arena, failure.error);
    if (document->step < STEP_WRITE_TOMBSTONES)
        fold_begin(&document->fold, false, TEXT(""));
    fold_fail(&document->fold, failure);
    document->step = STEP_DONE;
}

/* What goes wrong with a tombstone is never the message's fault. */
static void fail_tombstone(struct resolution *resolution, struct document *document,
                           struct verdict failure)
{
    if (failure.kind == VERDICT_REFUSED || failure.kind == VERDICT_UNCLEAR ||
        failure.kind == VERDICT_DROPPED)
        failure.kind = VERDICT_INDEX_DOWN;
    struct error error;
    error_set(&error, "sink.tombstones: %.*s", (int)failure.error.size, failure.error.data);
    failure.error = text_of(error.text);
    fail(resolution, document, failure);
}

static void look_again(struct resolution *resolution, struct document *document)
{
    document->step = STEP_LOOK;
    if (++document->looks == MAX_LOOKS)
        fail(resolution, document,
             (struct verdict){VERDICT_RETRY, .error = TEXT("others keep writing the document")});
}

static bool is_version_field(const void *context, struct text key, struct json_value value)
{
    const struct fold *fold = context;
    (void)value;
    for (size_t i = 0; i < fold->count; i++)
        if (fold->operations[i]->version_field != NULL &&
            json_says(key, text_of(fold->operations[i]->version_field)))
            return true;
    return false;
}

/* Without a condition, writing the whole document back could undo another's write. */
static void begin_fold(const struct resolution *resolution, struct document *document,
                       const struct stored *stored)
{
    struct buffer versions = {0};
    document->revision = stored->revision;
    if (resolution->resolver->engine->has_conditions || !stored->revision.exists) {
        fold_begin(&document->fold, stored->revision.exists, stored->document);
        return;
    }
    buffer_append_byte(&versions, '{');
    json_copy_members(&versions, stored->document, is_version_field, &document->fold);
    buffer_append_byte(&versions, '}');
    fold_begin(&document->fold, true, buffer_text(&versions));
    buffer_free(&versions);
}

static void on_found(void *context, size_t position, const struct stored *stored)
{
    struct resolution *resolution = context;
    const struct item *item = item_at(resolution, position);
    const bool failed = stored->failure.kind != VERDICT_UNSET;
    if (resolution->step == STEP_LOOK && failed)
        fail(resolution, item->document, stored->failure);
    else if (resolution->step == STEP_LOOK)
        begin_fold(resolution, item->document, stored);
    else if (failed)
        fail_tombstone(resolution, item->document, stored->failure);
    else if (stored->revision.exists)
        item->document->fold.tombstones[item->slot] = tombstone_read_version(stored->document);
}

static void finish_step(struct resolution *resolution, struct document *document)
{
    struct fold *fold = &document->fold;
    const bool may_race = resolution->resolver->engine->has_conditions && !fold->existed;
    const enum step step = document->step++;
    if (step == STEP_READ_TOMBSTONES)
        fold_apply(fold);
    else if (step == STEP_WRITE && !(may_race && fold->exists))
        document->step = STEP_DONE;
    else if ((step == STEP_WRITE_TOMBSTONES && may_race && fold->raised != 0 && !fold->exists) ||
             (step == STEP_REREAD_TOMBSTONES && fold_is_outdated(fold)))
        look_again(resolution, document);
}

/* The outcome as one operation. An update of a stored document skips the index's own pipeline. */
static struct operation make_write(const struct engine *engine, const struct document *document)
{
    const struct fold *fold = &document->fold;
    const struct operation *first = fold->operations[0];
    struct operation write = {OPERATION_INDEX,
                              .index = first->index,
                              .id = first->id,
                              .routing = first->routing,
                              .pipeline = fold->pipeline,
                              .document = buffer_text(&fold->document)};
    if (engine->has_conditions)
        write.condition = &document->revision;
    if (!fold->exists)
        write.kind = OPERATION_DELETE;
    else if (!engine->has_conditions)
        write.kind = fold->replaced ? OPERATION_INDEX : OPERATION_UPDATE;
    else if (!fold->existed)
        write.kind = OPERATION_CREATE;
    else if (!fold->replaced && write.pipeline.size == 0)
        write.pipeline = text_of(engine->no_pipeline);
    return write;
}

static void add_item(struct resolution *resolution, struct item item)
{
    buffer_append_item(&resolution->items, &item, sizeof(item));
}

static void add_tombstones(struct resolution *resolution, struct document *document, unsigned slots)
{
    const struct sink_settings *settings = resolution->resolver->settings;
    for (unsigned slot = 0; slot < MAX_VERSION_FIELDS; slot++) {
        if ((slots & 1U << slot) == 0)
            continue;
        const struct operation *operation = fold_find_slot(&document->fold, slot);
        add_item(resolution,
                 (struct item){resolution->step == STEP_WRITE_TOMBSTONES
                                   ? tombstone_write(settings, operation,
                                                     document->fold.tombstones[slot], clock_wall(),
                                                     &resolution->arena)
                                   : tombstone_key(settings, operation, &resolution->arena),
                               document, slot});
    }
}

/* Where a request holds one kind of operation, the others wait for a further one. */
static void add_write(struct resolution *resolution, struct document *document)
{
    const struct engine *engine = resolution->resolver->engine;
    const struct operation write = make_write(engine, document);
    if (engine->mixes_operations || count_items(resolution) == 0 ||
        item_at(resolution, 0)->operation.kind == write.kind)
        add_item(resolution, (struct item){write, .document = document});
}

/* A document that came and went may yet be made by a task that a dead process left waiting. */
static bool needs_write(const struct engine *engine, const struct fold *fold)
{
    return fold->changed || (fold->replaced && !engine->has_conditions);
}

static void add_document(struct resolution *resolution, struct document *document)
{
    const struct fold *fold = &document->fold;
    if (document->step == STEP_LOOK)
        add_item(resolution, (struct item){*fold->operations[0], .document = document});
    else if (document->step == STEP_READ_TOMBSTONES)
        add_tombstones(resolution, document, fold_wants_tombstones(fold));
    else if (document->step == STEP_WRITE_TOMBSTONES)
        add_tombstones(resolution, document, fold->raised);
    else if (document->step == STEP_REREAD_TOMBSTONES)
        add_tombstones(resolution, document, fold_slots(fold));
    else if (needs_write(resolution->resolver->engine, fold))
        add_write(resolution, document);
    else
        document->step = STEP_DONE;
}

static void finish_steps(struct resolution *resolution)
{
    for (size_t i = 0; resolution->step != STEP_WRITE && i < resolution->count; i++)
        if (resolution->documents[i].step == resolution->step)
            finish_step(resolution, &resolution->documents[i]);
}

static void end_step(void *resolution)
{
    finish_steps(resolution);
    advance(resolution);
}

static void on_written(void *context, void *token, const struct verdict *verdicts)
{
    struct resolution *resolution = context;
    (void)token;
    for (size_t i = 0; i < count_items(resolution); i++) {
        struct document *document = item_at(resolution, i)->document;
        if (resolution->step == STEP_WRITE_TOMBSTONES && verdicts[i].kind != VERDICT_STORED)
            fail_tombstone(resolution, document, verdicts[i]);
        else if (verdicts[i].kind == VERDICT_CONFLICT)
            look_again(resolution, document);
        else if (verdicts[i].kind != VERDICT_STORED)
            fail(resolution, document, verdicts[i]);
        else if (resolution->step == STEP_WRITE)
            finish_step(resolution, document);
    }
    end_step(resolution);
}

static void send_items(struct resolution *resolution)
{
    const size_t count = count_items(resolution);
    const struct sink_job *job = &resolution->job;
    bool bare = resolution->step == STEP_LOOK;
    resolution->operations.size = 0;
    for (size_t i = 0; i < count; i++) {
        const struct operation *operation = &item_at(resolution, i)->operation;
        buffer_append_item(&resolution->operations, (const void *)&operation,
                           sizeof(struct operation *));
        bare = bare && fold_slots(&item_at(resolution, i)->document->fold) == 0;
    }
    const struct operation *const *operations = (const void *)resolution->operations.data;
    if (resolution->step == STEP_WRITE || resolution->step == STEP_WRITE_TOMBSTONES)
        sink_start(resolution->resolver->sink,
                   &(struct sink_job){operations, count, job->alone, job->probe, on_written,
                                      resolution, .guard = job->guard});
    else
        sink_look_up(resolution->resolver->sink,
                     &(struct lookup_job){operations, count,
                                          bare && !resolution->resolver->engine->has_conditions,
                                          on_found, end_step, resolution});
}

static void free_resolution(struct resolution *resolution)
{
    list_remove(&resolution->link);
    for (size_t i = 0; i < resolution->count; i++)
        fold_free(&resolution->documents[i].fold);
    buffer_free(&resolution->items);
    buffer_free(&resolution->operations);
    arena_free(&resolution->arena);
    free(resolution);
}

static enum step earliest_step(const struct resolution *resolution)
{
    enum step step = STEP_DONE;
    for (size_t i = 0; i < resolution->count; i++)
        step = SMALLER(step, resolution->documents[i].step);
    return step;
}

static void advance(struct resolution *resolution)
{
    while ((resolution->step = earliest_step(resolution)) != STEP_DONE) {
        resolution->items.size = 0;
        for (size_t i = 0; i < resolution->count; i++)
            if (resolution->documents[i].step == resolution->step)
                add_document(resolution, &resolution->documents[i]);
        if (count_items(resolution) > 0) {
            send_items(resolution);
            return;
        }
        finish_steps(resolution);
    }
    resolution->job.done(resolution->job.context, resolution->job.token, resolution->verdicts);
    free_resolution(resolution);
}

static uint64_t hash_index(const struct sink_job *job)
{
    return text_hash(job->operations[0]->index, 0);
}

static bool must_settle(const struct resolver *resolver, const struct sink_job *job)
{
    const uint64_t *hashes = (const void *)resolver->settled.data, hash = hash_index(job);
    bool must = false;
    for (size_t i = 0; resolver->replays > 0 && i < job->count; i++)
        must |= job->operations[i]->version_field != NULL || job->operations[i]->skips_missing;
    for (size_t i = 0; must && i < resolver->settled.size / sizeof(hash); i++)
        must = hashes[i] != hash;
    return must;
}

/* A key that may not delete still has to write. */
static void on_settled(void *context, void *token, const struct verdict *verdicts)
{
    struct resolution *resolution = context;
    const uint64_t hash = hash_index(&resolution->job);
    const bool failed = verdicts[0].kind == VERDICT_RETRY || verdicts[0].kind == VERDICT_THROTTLED;
    (void)token;
    for (size_t i = 0; failed && i < resolution->count; i++)
        fail(resolution, &resolution->documents[i], verdicts[0]);
    if (!failed && resolution->replays == resolution->resolver->replays)
        buffer_append_item(&resolution->resolver->settled, &hash, sizeof(hash));
    advance(resolution);
}

/* A lookup does not see tasks that still wait. An index's are done in order, so add one. */
static void settle(struct resolution *resolution)
{
    struct operation *probe = arena_alloc(&resolution->arena, 1, sizeof(*probe));
    const struct operation **list = arena_alloc(&resolution->arena, 1, sizeof(struct operation *));
    *probe = operation_probe(resolution->job.operations[0]->index, TEXT(""));
    list[0] = probe;
    resolution->replays = resolution->resolver->replays;
    sink_start(resolution->resolver->sink,
               &(struct sink_job){list, 1, .probe = true, on_settled, resolution});
}

void resolver_expect_replay(struct resolver *resolver)
{
    resolver->replays += !resolver->engine->has_conditions;
    resolver->settled.size = 0;
}

static bool is_same_document(const struct operation *a, const struct operation *b)
{
    return text_equal(a->id, b->id) && text_equal(a->index, b->index) &&
           text_equal(a->routing, b->routing);
}

void resolver_start(struct resolver *resolver, const struct sink_job *job)
{
    if (job->count == 0 || !job->operations[0]->reads_state) {
        sink_start(resolver->sink, job);
        return;
    }
    struct resolution *resolution = memory_alloc(sizeof(*resolution));
    *resolution = (struct resolution){.resolver = resolver, .job = *job};
    resolution->verdicts = arena_alloc(&resolution->arena, job->count, sizeof(struct verdict));
    resolution->documents = arena_alloc(&resolution->arena, job->count, sizeof(struct document));
    for (size_t i = 0; i < job->count; i++) {
        if (i == 0 || !is_same_document(job->operations[i - 1], job->operations[i]))
            resolution->documents[resolution->count++].fold =
                (struct fold){&job->operations[i], &resolution->verdicts[i], 0,
                              resolver->engine->merges_objects, .repeats = job->probe};
        resolution->documents[resolution->count - 1].fold.count++;
    }
    list_append(&resolver->jobs, &resolution->link);
    if (must_settle(resolver, job))
        settle(resolution);
    else
        advance(resolution);
}

struct resolver *resolver_create(struct sink *sink, const struct sink_settings *settings)
{
    struct resolver *resolver = memory_alloc(sizeof(*resolver));
    *resolver = (struct resolver){sink, settings, .engine = sink_engine(sink)};
    list_init(&resolver->jobs);
    return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
    for (struct list *link; (link = list_take(&resolver->jobs)) != NULL;)
        free_resolution(CONTAINER_OF(link, struct resolution, link));
    buffer_free(&resolver->settled);
    free(resolver);
}
