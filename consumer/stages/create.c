/* Keeps a write from making an index that it should not: a declared one by the engine's defaults,
 * or any in the place of an alias. Where it can, a write requires its alias. Otherwise a look comes
 * first, which creates a declared index that is missing. */
#include "settings/declarations.h"
#include "stages/standing.h"

/* At the start, it goes through the fixed names until a round has no failure. */
struct creator {
    struct stage stage;
    struct look look;
    size_t next;
    bool any_failed;
    uint32_t failed_rounds;
};

/* A job whose indexes are being seen to, one after another. The operations that get no verdict from
 * that are then sent. */
struct creating {
    struct work work;
    struct look look;
    size_t next; /* Counts the operations that advance() has come to. */
    struct strings seen;
};

static void finish(void *context, const struct verdict *verdicts)
{
    struct work *work = context;
    for (size_t i = 0; i < work->job.count; i++)
        standings_note(work->chain, work->job.operations[i], &verdicts[i]);
    work_finish(work, verdicts);
}

static void on_part_done(struct work *work, const struct verdict *of_part)
{
    (void)of_part;
    finish(work, work_verdicts(work));
}

/* Nearly every job has no verdicts yet, and goes on whole. */
static void send_rest(struct work *work)
{
    work->job.aliases = standings_list_aliases(work->chain, &work->arena);
    if (work->verdicts == NULL) {
        const struct sink_job job =
            work_derive(work, work->job.operations, work->job.count, finish);
        work_pass_on(work, &job);
        return;
    }
    for (size_t i = 0; i < work->job.count; i++)
        if (work->verdicts[i].kind == VERDICT_UNSET)
            work_add_to_part(work, i, work->job.operations[i]);
    if (work->part.count > 0)
        work_send_part(work, NULL);
    else
        work_finish(work, work->verdicts);
}

static void advance(struct creating *creating);

/* An index that is down fails only its own operations. An engine that is away fails all. */
static void on_looked(void *context, struct verdict verdict)
{
    struct creating *creating = context;
    struct work *work = &creating->work;
    const struct text index = text_of(creating->look.job.index);
    verdict = work_keep(work, verdict);
    for (size_t i = 0; verdict.kind != VERDICT_STORED && i < work->job.count; i++)
        if (verdict.kind != VERDICT_INDEX_DOWN || text_equal(work->job.operations[i]->index, index))
            work_verdicts(work)[i] = verdict;
    advance(creating);
}

/* A delete makes no index, unless it has a version for the engine to remember. */
static bool may_make_index(const struct operation *operation, const struct standing *standing)
{
    return operation->kind == OPERATION_DELETE ? operation->versioned
                                               : !standing_can_require_alias(standing);
}

/* On an engine without revisions, no reply shows that a write has made its index anew. */
static bool needs_look(const struct work *work, const struct operation *operation, int64_t wall)
{
    const struct stages *chain = work->chain;
    const struct sink_settings *sink = chain->options.sink;
    const struct standing *standing = standings_find(chain, operation->index);
    if (standing_needs_look(standing, wall))
        return true;
    if (standing != NULL && standing->declaration == NULL)
        return (standing->is_alias || !chain->engine->has_revisions) &&
               may_make_index(operation, standing) && standing_can_be_seen(standing, wall);
    return sink->declared.any && (work->job.probe || may_make_index(operation, standing)) &&
           declarations_find(sink, operation->index) != NULL;
}

/* Goes round the operations until none needs a look. One pass is not enough: while this job looks
 * for the index b, another job may find that a pipeline reroutes the alias a, and then a needs a
 * look too. */
static void advance(struct creating *creating)
{
    struct work *work = &creating->work;
    struct strings *seen = &creating->seen;
    const int64_t wall = stages_wall(work->chain);
    for (size_t left = work->job.count; left > 0; left--) {
        const size_t position = creating->next++ % work->job.count;
        const struct operation *operation = work->job.operations[position];
        if ((work->verdicts != NULL && work->verdicts[position].kind != VERDICT_UNSET) ||
            strings_have(seen, operation->index) || !needs_look(work, operation, wall))
            continue;
        if (seen->items == NULL)
            seen->items = arena_alloc(&work->arena, work->job.count, sizeof(char *));
        const char *name = seen->items[seen->count++] =
            arena_string(&work->arena, operation->index);
        standings_look(work->chain, name, &creating->look);
        return;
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
    creating->look = (struct look){.done = on_looked, .context = creating};
    advance(creating);
}

static void look_at_next_fixed(void *context)
{
    struct creator *creator = context;
    struct stages *chain = creator->stage.chain;
    const struct index_declarations *declared = &chain->options.sink->declared;
    while (creator->next < declared->count) {
        const struct index_declaration *at = &declared->items[creator->next++];
        if (at->path != NULL ? at->is_fixed && chain->options.creates_at_once
                             : standing_needs_look(standings_find(chain, text_of(at->name)),
                                                   stages_wall(chain))) {
            standings_look(chain, at->name, &creator->look);
            return;
        }
    }
    if (creator->any_failed)
        stage_set_timer(&creator->stage,
                        retry_pause(chain, RETRIED_INDEXES, ++creator->failed_rounds));
    creator->next = 0;
    creator->any_failed = false;
}

static void on_fixed_looked(void *context, struct verdict verdict)
{
    struct creator *creator = context;
    struct outside *outside = creator->stage.chain->outside;
    const struct index_job *job = &creator->look.job;
    creator->any_failed |= verdict.kind != VERDICT_STORED;
    if (verdict.kind != VERDICT_STORED && job->declaration != NULL)
        outside->warn(outside, verdict.kind == VERDICT_INDEX_DOWN, "waiting for a declared index",
                      job->index, verdict.error);
    look_at_next_fixed(creator);
}

static void open_creator(struct stage *stage)
{
    ((struct creator *)stage)->look = (struct look){.done = on_fixed_looked, .context = stage};
    standings_open(stage->chain);
    stage_set_timer(stage, 0);
}

const struct stage_kind create_stage = {
    .stage_size = sizeof(struct creator),
    .work_size = sizeof(struct creating),
    .takes = takes,
    .begin = begin,
    .open = open_creator,
    .on_timer = look_at_next_fixed,
    .on_part_done = on_part_done,
};
