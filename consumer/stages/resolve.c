/* Carries out operations that read state: looks their documents up, folds each document's
 * operations over what was found, and writes the outcome. Each document goes through the steps
 * below, and the documents that are at the same step share a request. They go in rounds, so that
 * what is found never takes much more memory than a batch.
 *
 * A write's condition guards against other writers, except where a create races a delete that finds
 * nothing. So each of the two then looks for the other: the create reads the tombstones again, and
 * the delete reads the document again. At least one of them sees what the other wrote. */
#include <assert.h>

#include "stages/fold.h"
#include "stages/fragment.h"
#include "stages/standing.h"
#include "stages/tombstone.h"

enum step {
    STEP_LOOK,
    STEP_READ_TOMBSTONES,
    STEP_WRITE_TOMBSTONES,
    STEP_WRITE,
    STEP_REREAD_TOMBSTONES,
    STEP_AWAIT_ROUND,
    STEP_DONE,
};

struct resolver {
    struct stage stage;
    size_t round_size; /* How many documents fill a round, by those of the latest lookup. */
};

struct document {
    struct fold fold;
    struct revision revision;
    struct buffer stored; /* As it was found, if the fold gets only a part of it. */
    enum step step;
    uint32_t conflicts;
};

/* One operation of the request in flight. */
struct item {
    struct operation operation; /* First, so that a key leads back here. */
    struct resolution *resolution;
    struct document *document;
    unsigned slot; /* Of a tombstone. */
};

struct resolution {
    struct work work;
    struct document *documents;
    size_t count;
    enum step step;
    struct item *items;
    const struct operation **operations; /* Those of the items. */
    size_t item_count;
    uint64_t flushing;  /* The hash_flush of the flush in flight. */
    size_t found_bytes; /* By the latest lookup. */
    bool has_sent;
    uint32_t unsent; /* Requests in a row that the lease has stopped. */
    struct timer pause;
};

static void advance(struct resolution *resolution);

static void end_document(struct document *document)
{
    document->step = STEP_DONE;
    fold_free(&document->fold);
    buffer_free(&document->stored);
}

static void fail(struct resolution *resolution, struct document *document, struct verdict failure)
{
    if (document->step == STEP_DONE)
        return;
    if (document->step < STEP_WRITE_TOMBSTONES)
        fold_begin(&document->fold, false, TEXT(""));
    fold_fail(&document->fold, work_keep(&resolution->work, failure));
    end_document(document);
}

static void fail_all(struct resolution *resolution, struct verdict failure)
{
    for (size_t i = 0; i < resolution->count; i++)
        fail(resolution, &resolution->documents[i], failure);
}

static void fail_later_rounds(struct resolution *resolution, struct verdict failure)
{
    for (size_t i = 0; i < resolution->count; i++)
        if (resolution->documents[i].step == STEP_AWAIT_ROUND)
            fail(resolution, &resolution->documents[i], failure);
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

/* A create that a pipeline moves onto an earlier copy conflicts for ever, with no other writer. */
static struct verdict explain_conflicts(const struct stages *chain, const struct fold *fold)
{
    const struct operation *operation = fold->operations[0];
    const struct standing *standing = standings_find(chain, operation->index);
    const char *objection =
        standing != NULL && !fold->existed ? standing_find_objection(standing, operation) : NULL;
    if (objection != NULL)
        return (struct verdict){.kind = VERDICT_REFUSED, .error = text_of(objection)};
    return (struct verdict){.kind = VERDICT_RETRY,
                            .error = TEXT("others keep writing the document")};
}

static void look_again(struct resolution *resolution, struct document *document)
{
    document->step = STEP_LOOK;
    if (retry_pause(resolution->work.chain, RETRIED_CONFLICT, ++document->conflicts) == NEVER)
        fail(resolution, document, explain_conflicts(resolution->work.chain, &document->fold));
}

/* On an engine without revisions, writing the whole document back could undo another's write. So
 * the fold gets only the fields that it needs there, and its outcome is written as an update. */
static void begin_fold(const struct resolution *resolution, struct document *document,
                       const struct stored *stored)
{
    struct buffer part = {0};
    document->revision = stored->revision;
    if (resolution->work.chain->engine->has_revisions || !stored->revision.exists) {
        fold_begin(&document->fold, stored->revision.exists, stored->document);
        return;
    }
    document->stored.size = 0;
    buffer_append(&document->stored, stored->document);
    fold_copy_needed(&document->fold, stored->document, &part);
    fold_begin(&document->fold, true, buffer_text(&part));
    buffer_free(&part);
}

static size_t round_bytes(const struct resolution *resolution)
{
    return (size_t)resolution->work.chain->options.batch->max_bytes;
}

/* A document that the round has no room for is looked up again in a later one. */
static void take_document(struct resolution *resolution, struct document *document,
                          const struct stored *stored)
{
    if (resolution->found_bytes < round_bytes(resolution) || document->conflicts > 0)
        begin_fold(resolution, document, stored);
    else
        document->step = STEP_AWAIT_ROUND;
    resolution->found_bytes += stored->document.size;
}

static void on_found(const struct operation *key, const struct stored *stored)
{
    const struct item *item = (const struct item *)key;
    if (item->resolution->step == STEP_LOOK)
        take_document(item->resolution, item->document, stored);
    else if (stored->revision.exists)
        item->document->fold.tombstones[item->slot] = tombstone_read_version(stored->document);
}

static void finish_step(struct resolution *resolution, struct document *document)
{
    struct fold *fold = &document->fold;
    const bool may_race = resolution->work.chain->engine->has_revisions && !fold->existed;
    const enum step step = document->step++;
    if (step == STEP_READ_TOMBSTONES)
        fold_apply(fold);
    else if ((step == STEP_WRITE_TOMBSTONES && may_race && fold->raised != 0 && !fold->exists) ||
             (step == STEP_REREAD_TOMBSTONES && fold_is_outdated(fold)))
        look_again(resolution, document);
    else if (step == STEP_REREAD_TOMBSTONES || (step == STEP_WRITE && !(may_race && fold->exists)))
        end_document(document);
}

static bool are_all_skipping(const struct fold *fold)
{
    for (size_t i = 0; i < fold->count; i++)
        if (!fold->operations[i]->skips_missing)
            return false;
    return true;
}

/* The outcome as one operation. An update of a stored document skips the index's own pipeline. */
static struct operation make_write(const struct engine *engine, const struct document *document)
{
    const struct fold *fold = &document->fold;
    const struct operation *first = fold->operations[0];
    struct operation write = {.kind = OPERATION_INDEX,
                              .index = first->index,
                              .id = first->id,
                              .id_is_number = first->id_is_number,
                              .versioned = first->keeps_version && fold->existed,
                              .version = document->revision.version,
                              .routing = first->routing,
                              .pipeline = fold->pipeline,
                              .document = buffer_text(&fold->document)};
    if (engine->has_revisions)
        write.condition = &document->revision;
    if (!fold->exists)
        write.kind = OPERATION_DELETE;
    else if (!engine->has_revisions)
        write.kind = fold->replaced ? OPERATION_INDEX : OPERATION_UPDATE;
    else if (!fold->existed)
        write.kind = OPERATION_CREATE;
    else if (!fold->replaced && write.pipeline.size == 0)
        write.pipeline = text_of(engine->no_pipeline);
    write.skips_missing = write.kind == OPERATION_UPDATE && are_all_skipping(fold) &&
                          !fragment_could_be(buffer_text(&document->stored), &write);
    return write;
}

/* A document has no more tombstones than operations, so the job's count is room enough. */
static void add_item(struct resolution *resolution, struct document *document,
                     struct operation operation, unsigned slot)
{
    assert(resolution->item_count < resolution->work.job.count);
    struct item *item = &resolution->items[resolution->item_count];
    *item = (struct item){
        .operation = operation, .resolution = resolution, .document = document, .slot = slot};
    resolution->operations[resolution->item_count++] = &item->operation;
}

static void add_tombstones(struct resolution *resolution, struct document *document, unsigned slots)
{
    const struct stages *chain = resolution->work.chain;
    struct arena *arena = &resolution->work.arena;
    for (unsigned slot = 0; slot < MAX_VERSION_FIELDS; slot++) {
        if ((slots & 1U << slot) == 0)
            continue;
        const struct operation *operation = fold_find_slot(&document->fold, slot);
        add_item(resolution, document,
                 resolution->step == STEP_WRITE_TOMBSTONES
                     ? tombstone_write(chain->options.sink, operation,
                                       document->fold.tombstones[slot],
                                       chain->outside->wall(chain->outside), arena)
                     : tombstone_key(chain->options.sink, operation, arena),
                 slot);
    }
}

/* An index and then a delete of a missing document change nothing. Where writes are queued, the
 * delete is sent anyway, since a dead process may have left that index waiting in the engine. */
static bool needs_write(const struct engine *engine, const struct fold *fold)
{
    return fold->changed || (fold->replaced && engine->queues_writes);
}

static void add_document(struct resolution *resolution, struct document *document)
{
    const struct fold *fold = &document->fold;
    if (document->step == STEP_LOOK)
        add_item(resolution, document, *fold->operations[0], 0);
    else if (document->step == STEP_READ_TOMBSTONES)
        add_tombstones(resolution, document, fold_wants_tombstones(fold));
    else if (document->step == STEP_WRITE_TOMBSTONES)
        add_tombstones(resolution, document, fold->raised);
    else if (document->step == STEP_REREAD_TOMBSTONES)
        add_tombstones(resolution, document, fold_slots(fold));
    else if (needs_write(resolution->work.chain->engine, fold))
        add_item(resolution, document, make_write(resolution->work.chain->engine, document), 0);
    else
        end_document(document);
}

static void finish_steps(struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->count; i++)
        if (resolution->documents[i].step == resolution->step)
            finish_step(resolution, &resolution->documents[i]);
}

static void take_failure(struct resolution *resolution, struct document *document,
                         struct verdict failure)
{
    if (resolution->step != STEP_LOOK && resolution->step != STEP_WRITE)
        fail_tombstone(resolution, document, failure);
    else if (failure.kind == VERDICT_CONFLICT)
        look_again(resolution, document);
    else
        fail(resolution, document, failure);
}

static void set_pause(struct resolution *resolution, int64_t pause)
{
    struct outside *outside = resolution->work.chain->outside;
    outside->set_timer(outside, &resolution->pause, pause);
}

static void on_pause_over(void *resolution)
{
    advance(resolution);
}

/* Folding can itself outlast the lease, and would again if the window began the job anew. So the
 * outcome is kept until the lease is renewed. */
static bool awaits_lease(struct resolution *resolution, const struct verdict *verdicts)
{
    if (!verdicts_are_all(verdicts, resolution->item_count, VERDICT_UNSENT))
        return false;
    const int64_t pause = retry_pause(resolution->work.chain, RETRIED_UNSENT, resolution->unsent++);
    if (pause == NEVER || !work_has_time(&resolution->work))
        return false;
    set_pause(resolution, pause);
    return true;
}

static void on_step_done(void *context, const struct verdict *verdicts)
{
    struct resolution *resolution = context;
    if (awaits_lease(resolution, verdicts))
        return;
    resolution->unsent = 0;
    if (verdicts_stop_all(verdicts, resolution->item_count))
        fail_later_rounds(resolution, verdicts[0]);
    if (resolution->step == STEP_LOOK)
        ((struct resolver *)resolution->work.stage)->round_size =
            1 + round_bytes(resolution) / (1 + resolution->found_bytes / resolution->item_count);
    for (size_t i = 0; i < resolution->item_count; i++)
        if (verdicts[i].kind != VERDICT_STORED)
            take_failure(resolution, resolution->items[i].document, verdicts[i]);
    finish_steps(resolution);
    advance(resolution);
}

static bool may_send(struct resolution *resolution)
{
    const bool is_first = !resolution->has_sent;
    resolution->has_sent = true;
    if (is_first || work_has_time(&resolution->work))
        return true;
    fail_all(resolution, OUT_OF_TIME);
    return false;
}

static bool needs_no_fields(const struct fold *fold)
{
    return fold_slots(fold) == 0 && !fold_has_paths(fold) && !are_all_skipping(fold);
}

static void send_items(struct resolution *resolution)
{
    struct work *work = &resolution->work;
    struct sink_job job =
        work_derive(work, resolution->operations, resolution->item_count, on_step_done);
    if (resolution->step != STEP_WRITE && resolution->step != STEP_WRITE_TOMBSTONES)
        job.on_found = on_found;
    job.bare = resolution->step == STEP_LOOK && work->chain->engine->has_bare_lookups;
    for (size_t i = 0; job.bare && i < job.count; i++)
        job.bare = needs_no_fields(&resolution->items[i].document->fold);
    resolution->found_bytes = 0;
    work_pass_on(work, &job);
}

static enum step earliest_step(const struct resolution *resolution)
{
    enum step step = STEP_DONE;
    for (size_t i = 0; i < resolution->count; i++)
        step = SMALLER(step, resolution->documents[i].step);
    return step;
}

static void begin_round(struct resolution *resolution)
{
    size_t room = ((const struct resolver *)resolution->work.stage)->round_size;
    for (size_t i = 0; room > 0 && i < resolution->count; i++) {
        if (resolution->documents[i].step == STEP_AWAIT_ROUND) {
            resolution->documents[i].step = STEP_LOOK;
            room--;
        }
    }
    resolution->step = STEP_LOOK;
}

static void advance(struct resolution *resolution)
{
    while ((resolution->step = earliest_step(resolution)) != STEP_DONE) {
        if (resolution->step == STEP_AWAIT_ROUND)
            begin_round(resolution);
        resolution->item_count = 0;
        for (size_t i = 0; i < resolution->count; i++)
            if (resolution->documents[i].step == resolution->step)
                add_document(resolution, &resolution->documents[i]);
        if (resolution->item_count > 0 && may_send(resolution)) {
            send_items(resolution);
            return;
        }
        finish_steps(resolution);
    }
    work_finish(&resolution->work, work_verdicts(&resolution->work));
}

/* A flush that began before the latest redelivery has another hash, and so does not count. */
static uint64_t hash_flush(const struct stages *chain, struct text index)
{
    return text_hash(index, 0) + chain->replays;
}

/* Whether an earlier process may have left writes waiting that would change what this one finds. */
static bool needs_flush(const struct stages *chain, const struct operation *operation)
{
    if (!chain->engine->queues_writes || chain->replays == 0 ||
        (operation->version_field == NULL && !operation->skips_missing))
        return false;
    const uint64_t *hashes = (const void *)chain->flushed.data;
    const uint64_t hash = hash_flush(chain, operation->index);
    for (size_t i = 0; i < chain->flushed.size / sizeof(hash); i++)
        if (hashes[i] == hash)
            return false;
    return true;
}

static void flush_next(struct resolution *resolution);

/* A flush fails if the engine is away or busy, or if a failed look for its index kept it from being
 * sent. If it is forbidden, the writes go on without, since an API key may have the right to write
 * but not to delete. */
static void on_flushed(void *context, const struct verdict *verdicts)
{
    struct resolution *resolution = context;
    if (verdicts[0].kind != VERDICT_RETRY && verdicts[0].kind != VERDICT_THROTTLED &&
        !verdicts[0].looked_up) {
        buffer_append_item(&resolution->work.chain->flushed, &resolution->flushing,
                           sizeof(resolution->flushing));
        flush_next(resolution);
        return;
    }
    fail_all(resolution, verdicts[0]);
    advance(resolution);
}

/* A lookup does not see the writes that still wait in the engine. An index does its writes in
 * order, so a harmless write flushes it: once that is done, so are all the earlier ones. */
static void flush_next(struct resolution *resolution)
{
    struct work *work = &resolution->work;
    for (size_t i = 0; i < work->job.count; i++) {
        const struct operation *operation = work->job.operations[i];
        if (!needs_flush(work->chain, operation))
            continue;
        if (!may_send(resolution))
            break;
        resolution->item_count = 0;
        add_item(resolution, NULL, operation_probe(operation->index, TEXT("")), 0);
        resolution->flushing = hash_flush(work->chain, operation->index);
        const struct sink_job job = {.operations = resolution->operations,
                                     .count = 1,
                                     .probe = true,
                                     .done = on_flushed,
                                     .context = resolution};
        work_pass_on(work, &job);
        return;
    }
    advance(resolution);
}

static bool is_same_document(const struct operation *a, const struct operation *b)
{
    return text_equal(a->id, b->id) && text_equal(a->index, b->index) &&
           text_equal(a->routing, b->routing);
}

static bool takes(const struct sink_job *job)
{
    return job->count > 0 && job->operations[0]->reads_state;
}

static void begin(struct work *work)
{
    struct resolution *resolution = (struct resolution *)work;
    const struct sink_job *job = &work->job;
    resolution->documents = arena_alloc(&work->arena, job->count, sizeof(struct document));
    resolution->items = arena_alloc(&work->arena, job->count, sizeof(struct item));
    resolution->operations = arena_alloc(&work->arena, job->count, sizeof(struct operation *));
    for (size_t i = 0; i < job->count; i++) {
        assert(job->operations[i]->reads_state);
        if (i == 0 || !is_same_document(job->operations[i - 1], job->operations[i]))
            resolution->documents[resolution->count++].fold =
                (struct fold){.operations = &job->operations[i],
                              .verdicts = &work_verdicts(work)[i],
                              .merges_objects = work->chain->engine->merges_objects,
                              .repeats = job->probe};
        resolution->documents[resolution->count - 1].fold.count++;
    }
    for (size_t i = 0; i < resolution->count; i++) {
        resolution->documents[i].step = STEP_AWAIT_ROUND;
        fold_begin(&resolution->documents[i].fold, false, TEXT(""));
    }
    resolution->pause = (struct timer){.fire = on_pause_over, .context = resolution};
    flush_next(resolution);
}

static void open_resolver(struct stage *stage)
{
    ((struct resolver *)stage)->round_size = SIZE_MAX;
}

static void free_resolution(struct work *work)
{
    struct resolution *resolution = (struct resolution *)work;
    set_pause(resolution, NEVER);
    for (size_t i = 0; i < resolution->count; i++)
        end_document(&resolution->documents[i]);
}

const struct stage_kind resolve_stage = {
    .stage_size = sizeof(struct resolver),
    .work_size = sizeof(struct resolution),
    .takes = takes,
    .begin = begin,
    .open = open_resolver,
    .free_work = free_resolution,
};
