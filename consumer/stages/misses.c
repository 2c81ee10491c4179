/* A change that finds no document is done with, but only if it looked in the right place. It did
 * not if its alias is gone or has further indexes, or if a pipeline has put the document elsewhere.
 * So this stage first settles the signs that a job's replies gave, and then judges its misses. */
#include "stages/standing.h"

struct judging {
    struct work work;
    struct look look;
    size_t next;            /* The operations before this one need no look. */
    struct verdict failure; /* Of a look. No more are tried then. */
};

static bool is_miss(const struct work *work, const struct verdict *verdict)
{
    return verdict_is_done(verdict->kind) && verdict->drop == DROP_MISSING && !work->job.probe;
}

/* A declared alias has one index, and comes back with an empty one, so the miss would stay one. */
static bool doubts_alias(const struct standing *standing)
{
    return standing->is_alias && standing->declaration == NULL;
}

static void judge(struct judging *judging)
{
    struct work *work = &judging->work;
    for (size_t i = 0; i < work->job.count; i++) {
        const struct operation *operation = work->job.operations[i];
        const struct standing *standing = standings_find(work->chain, operation->index);
        struct verdict *verdict = &work->verdicts[i];
        if (standing == NULL || !is_miss(work, verdict))
            continue;
        const char *objection = standing_find_objection(standing, operation);
        if (judging->failure.kind != VERDICT_UNSET && doubts_alias(standing))
            *verdict = judging->failure;
        else if (verdict->lacks_index && doubts_alias(standing))
            *verdict = (struct verdict){.kind = VERDICT_INDEX_DOWN,
                                        .error = TEXT("its alias was gone just then")};
        else if (objection != NULL)
            *verdict = (struct verdict){.kind = VERDICT_REFUSED, .error = text_of(objection)};
    }
    work_finish(work, work->verdicts);
}

static void advance(struct judging *judging)
{
    struct work *work = &judging->work;
    const int64_t wall = stages_wall(work->chain);
    while (judging->next < work->job.count && judging->failure.kind == VERDICT_UNSET) {
        const size_t at = judging->next++;
        const struct standing *standing =
            standings_find(work->chain, work->job.operations[at]->index);
        if (!verdict_is_done(work->verdicts[at].kind) || !standing_needs_look(standing, wall))
            continue;
        if (work_has_time(work)) {
            standings_look(work->chain, standing->name.data, &judging->look);
            return;
        }
        judging->failure = OUT_OF_TIME;
    }
    judge(judging);
}

static void on_looked(void *context, struct verdict verdict)
{
    struct judging *judging = context;
    if (verdict.kind != VERDICT_STORED)
        judging->failure = work_keep(&judging->work, verdict);
    advance(judging);
}

/* Nearly every job has nothing to judge, and needs no copy of its verdicts. */
static void on_done(void *context, const struct verdict *verdicts)
{
    struct work *work = context;
    const int64_t wall = stages_wall(work->chain);
    bool is_plain = true;
    for (size_t i = 0; i < work->job.count; i++) {
        struct standing *standing = standings_find(work->chain, work->job.operations[i]->index);
        const bool missed = standing != NULL && is_miss(work, &verdicts[i]);
        if (missed)
            standing->signs += doubts_alias(standing);
        is_plain = is_plain && !missed && !standing_needs_look(standing, wall);
    }
    if (is_plain) {
        work_finish(work, verdicts);
        return;
    }
    for (size_t i = 0; i < work->job.count; i++)
        work_verdicts(work)[i] = work_keep(work, verdicts[i]);
    advance(context);
}

static bool takes(const struct sink_job *job)
{
    return job->count > 0;
}

static void begin(struct work *work)
{
    const struct sink_job job = work_derive(work, work->job.operations, work->job.count, on_done);
    ((struct judging *)work)->look = (struct look){.done = on_looked, .context = work};
    work_pass_on(work, &job);
}

const struct stage_kind miss_stage = {
    .work_size = sizeof(struct judging),
    .takes = takes,
    .begin = begin,
};
