/* Deletes what an update has made of a document that was just deleted.
 *
 * On an engine that cannot check for existence, the resolver looks first. But another writer's
 * delete can come between that look and the update, which then makes a fragment: a document of its
 * own fields. So each document is looked up again after the write. The resolver lets a write keep
 * `skips_missing` only if the document had other fields, by whose loss a fragment shows.
 *
 * Whoever deleted the document may be about to store it anew. So the writes that wait in the engine
 * are flushed first, and only what is still a fragment then is deleted. */
#include "stages/fragment.h"

#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/merge.h"
#include "stages/stage.h"

enum step {
    STEP_WRITE,
    STEP_LOOK,
    STEP_FLUSH,
    STEP_LOOK_AGAIN,
    STEP_DELETE,
    STEP_DONE,
};

struct item {
    struct operation operation; /* Of the step. First, so that a key leads back here. */
    const struct operation *write;
    struct watch *watch;
    bool is_suspect;
};

struct watch {
    struct work work;
    enum step step;
    struct item *items;
};

static bool is_not_the_id(const void *update, struct text key, struct json_value value)
{
    const struct text id = ((const struct operation *)update)->id;
    (void)key;
    return value.type == JSON_STRING ? !json_says(value.raw, id) : !text_equal(value.raw, id);
}

static size_t count_members(struct text object)
{
    const struct json_children members = json_list_children(json_object(object));
    free(members.items);
    return members.count;
}

bool fragment_could_be(struct text document, const struct operation *update)
{
    struct buffer fields = {0}, both = {0};
    buffer_append_byte(&fields, '{');
    json_copy_members(&fields, document, is_not_the_id, update);
    buffer_append_byte(&fields, '}');
    json_merge(&both, update->document, buffer_text(&fields), false);
    const bool has_no_other = count_members(buffer_text(&both)) == count_members(update->document);
    buffer_free(&fields);
    buffer_free(&both);
    return has_no_other;
}

static void on_found(const struct operation *key, const struct stored *stored)
{
    const struct item *named = (const struct item *)key;
    struct item *item = &named->watch->items[named - named->watch->items];
    item->is_suspect = stored->revision.exists && fragment_could_be(stored->document, item->write);
}

static struct operation operation_for(enum step step, const struct operation *write)
{
    struct operation deletion = operation_probe(write->index, write->routing);
    if (step == STEP_DELETE)
        deletion.id = write->id;
    return step == STEP_FLUSH || step == STEP_DELETE ? deletion : *write;
}

static void send_step(struct watch *watch)
{
    struct work *work = &watch->work;
    const bool looks = watch->step == STEP_LOOK || watch->step == STEP_LOOK_AGAIN;
    work->part.count = 0;
    for (size_t i = 0; watch->step != STEP_DONE && i < work->job.count; i++) {
        struct item *item = &watch->items[i];
        if (!item->is_suspect)
            continue;
        item->operation = operation_for(watch->step, item->write);
        work_add_to_part(work, i, &item->operation);
    }
    if (work->part.count == 0 || (watch->step != STEP_WRITE && !work_has_time(work)))
        work_finish(work, work_verdicts(work));
    else
        work_send_part(work, looks ? on_found : NULL);
}

/* What fails after the write is not the write's fault. With no time to try again, the write stands.
 */
static enum verdict_kind excuse(const struct work *work, enum verdict_kind failure)
{
    if (!work_has_time(work))
        return VERDICT_STORED;
    return failure == VERDICT_UNSENT || verdict_is_retry(failure) ? failure : VERDICT_RETRY;
}

static void on_part_done(struct work *work, const struct verdict *verdicts)
{
    struct watch *watch = (struct watch *)work;
    for (size_t i = 0; i < work->part.count; i++) {
        const size_t position = work->part.positions[i];
        struct item *item = &watch->items[position];
        const bool failed = verdicts[i].kind != VERDICT_STORED;
        item->is_suspect &= item->write->skips_missing && !failed;
        if (failed && watch->step != STEP_WRITE)
            work_verdicts(work)[position].kind = excuse(work, verdicts[i].kind);
    }
    watch->step++;
    send_step(watch);
}

static bool takes(const struct sink_job *job)
{
    for (size_t i = 0; job->on_found == NULL && i < job->count; i++)
        if (job->operations[i]->skips_missing)
            return true;
    return false;
}

static void begin(struct work *work)
{
    struct watch *watch = (struct watch *)work;
    watch->items = arena_alloc(&work->arena, work->job.count, sizeof(*watch->items));
    for (size_t i = 0; i < work->job.count; i++)
        watch->items[i] =
            (struct item){.write = work->job.operations[i], .watch = watch, .is_suspect = true};
    send_step(watch);
}

const struct stage_kind fragment_stage = {
    .work_size = sizeof(struct watch),
    .takes = takes,
    .begin = begin,
    .on_part_done = on_part_done,
};
