/* Keeps a write from making a declared index by the engine's defaults: before each job it looks for
 * the declared indexes that the job could make, and creates those that are missing. */
#include <stdlib.h>

#include "settings/declarations.h"
#include "stages/stage.h"

/* What is known of a declared index with a fixed name. */
struct knowledge {
    bool is_alias; /* A write can require the alias, and fail if that has gone: it needs no look. */
    bool reroutes; /* Its pipeline names other indexes, so no write can require the alias. */
};

struct creator {
    struct stage stage;
    struct knowledge *known; /* One for each declaration. */

    /* For `creates_at_once`, which goes through the declarations until a round has no failure. */
    struct index_job current;
    size_t next;
    bool any_failed;
    uint32_t failed_rounds;
};

/* A job whose indexes are being seen to, one after another. The operations that get no verdict from
 * that are then sent. */
struct creating {
    struct work work;
    struct index_job current;
    size_t next; /* Counts the operations that advance() has come to. */
    struct strings seen;
};

/* NULL unless the index has a declaration to itself. */
static struct knowledge *find_knowledge(const struct work *work, struct text index)
{
    const struct sink_settings *settings = work->chain->options.sink;
    const struct index_declaration *declaration = declarations_find(settings, index);
    return declaration != NULL && declaration->is_fixed
               ? &((struct creator *)work->stage)->known[declaration - settings->declared.items]
               : NULL;
}

/* An index that fails may have lost its alias, so the next write to it begins with a look. */
static void finish(struct work *work, const struct verdict *of_part)
{
    const struct verdict *verdicts = work_verdicts(work);
    (void)of_part;
    for (size_t i = 0; i < work->job.count; i++) {
        struct knowledge *known = verdicts[i].kind == VERDICT_INDEX_DOWN
                                      ? find_knowledge(work, work->job.operations[i]->index)
                                      : NULL;
        if (known != NULL)
            *known = (struct knowledge){.reroutes = known->reroutes || verdicts[i].rerouted};
    }
    work_finish(work, verdicts);
}

static void send_rest(struct work *work)
{
    const struct index_declarations *declared = &work->chain->options.sink->declared;
    const struct verdict *verdicts = work_verdicts(work);
    struct strings *aliases = &work->job.aliases;
    *aliases =
        (struct strings){.items = arena_alloc(&work->arena, declared->count, sizeof(char *))};
    for (size_t i = 0; i < declared->count; i++)
        if (((const struct creator *)work->stage)->known[i].is_alias)
            aliases->items[aliases->count++] = declared->items[i].name;
    for (size_t i = 0; i < work->job.count; i++)
        if (verdicts[i].kind == VERDICT_UNSET)
            work_add_to_part(work, i, work->job.operations[i]);
    if (work->part.count > 0)
        work_send_part(work, NULL);
    else
        finish(work, NULL);
}

static void advance(struct creating *creating);

/* An index that cannot be made fails only its own operations. An engine that is away fails all. */
static void on_created(void *context, struct verdict verdict, bool is_alias)
{
    struct creating *creating = context;
    struct work *work = &creating->work;
    const struct text index = text_of(creating->current.index);
    struct knowledge *known = find_knowledge(work, index);
    if (known != NULL)
        known->is_alias = is_alias && !known->reroutes;
    verdict = work_keep(work, verdict);
    verdict.looked_up = true;
    for (size_t i = 0; verdict.kind != VERDICT_STORED && i < work->job.count; i++)
        if (verdict.kind != VERDICT_INDEX_DOWN || text_equal(work->job.operations[i]->index, index))
            work_verdicts(work)[i] = verdict;
    advance(creating);
}

/* A delete makes no index, unless it has a version for the engine to remember. */
static bool may_make_index(const struct work *work, const struct operation *operation)
{
    if (operation->kind == OPERATION_DELETE)
        return operation->versioned;
    const struct knowledge *known = find_knowledge(work, operation->index);
    return known == NULL || !known->is_alias || !sink_can_require_alias(operation);
}

/* Goes round the operations until none needs a look. One pass is not enough: while this job looks
 * for the index b, another job may find that the alias a has gone, and then a needs a look too. */
static void advance(struct creating *creating)
{
    struct work *work = &creating->work;
    const struct verdict *verdicts = work_verdicts(work);
    for (size_t left = work->job.count; left > 0; left--) {
        const size_t position = creating->next++ % work->job.count;
        const struct operation *operation = work->job.operations[position];
        if (verdicts[position].kind != VERDICT_UNSET ||
            strings_have(&creating->seen, operation->index) ||
            !(work->job.probe || may_make_index(work, operation)))
            continue;
        creating->current = (struct index_job){
            .declaration = declarations_find(work->chain->options.sink, operation->index),
            .index = arena_string(&work->arena, operation->index),
            .done = on_created,
            .context = creating};
        creating->seen.items[creating->seen.count++] = creating->current.index;
        if (creating->current.declaration != NULL) {
            work->chain->outside->ensure_index(work->chain->outside, &creating->current);
            return;
        }
    }
    send_rest(work);
}

static bool takes(const struct sink_job *job)
{
    return job->count > 0 && job->on_found == NULL;
}

static void begin(struct work *work)
{
    struct creating *creating = (struct creating *)work;
    creating->seen.items = arena_alloc(&work->arena, work->job.count, sizeof(char *));
    advance(creating);
}

static void create_next_fixed(void *context);

static void on_fixed_created(void *context, struct verdict verdict, bool is_alias)
{
    struct creator *creator = context;
    struct outside *outside = creator->stage.chain->outside;
    (void)is_alias;
    if (verdict.kind != VERDICT_STORED) {
        creator->any_failed = true;
        outside->warn(outside, verdict.kind == VERDICT_INDEX_DOWN, "waiting for a declared index",
                      creator->current.index, verdict.error);
    }
    create_next_fixed(creator);
}

static void create_next_fixed(void *context)
{
    struct creator *creator = context;
    struct stages *chain = creator->stage.chain;
    const struct index_declarations *declared = &chain->options.sink->declared;
    while (creator->next < declared->count) {
        const struct index_declaration *at = &declared->items[creator->next++];
        if (at->is_fixed && at->path != NULL) {
            creator->current = (struct index_job){
                .declaration = at, .index = at->name, .done = on_fixed_created, .context = creator};
            chain->outside->ensure_index(chain->outside, &creator->current);
            return;
        }
    }
    if (creator->any_failed)
        stage_set_timer(&creator->stage,
                        retry_pause(chain, RETRIED_INDEXES, ++creator->failed_rounds));
    creator->next = 0;
    creator->any_failed = false;
}

static void open_creator(struct stage *stage)
{
    const struct stages_options *options = &stage->chain->options;
    ((struct creator *)stage)->known =
        memory_zeroed(options->sink->declared.count, sizeof(struct knowledge));
    if (options->creates_at_once)
        stage_set_timer(stage, 0);
}

static void free_creator(struct stage *stage)
{
    free(((struct creator *)stage)->known);
}

const struct stage_kind create_stage = {
    .stage_size = sizeof(struct creator),
    .work_size = sizeof(struct creating),
    .takes = takes,
    .begin = begin,
    .open = open_creator,
    .on_timer = create_next_fixed,
    .on_part_done = finish,
    .free_stage = free_creator,
};
