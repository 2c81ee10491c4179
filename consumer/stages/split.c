/* The last stage: cuts a job into requests that the engine can take, and sends one after another.
 *
 * Unless the engine `mixes_operations`, each request has one index and one kind of operation: of
 * index a, delete b, index c, the requests are a and c, and then b. No document has operations of
 * two kinds in such a job, so each document's order is kept. */
#include "stages/stage.h"

static bool may_join(const struct stage *stage, const struct sink_job *job,
                     const struct operation *first, const struct operation *other)
{
    return stage->chain->engine->mixes_operations ||
           (text_equal(other->index, first->index) &&
            (job->on_found != NULL || other->kind == first->kind));
}

static bool takes(const struct stage *stage, const struct sink_job *job)
{
    for (size_t i = 1; !stage->chain->engine->mixes_operations && i < job->count; i++)
        if (!may_join(stage, job, job->operations[0], job->operations[i]))
            return true;
    return false;
}

static void send_next(struct work *work)
{
    const struct sink_job *job = &work->job;
    const struct verdict *verdicts = work_verdicts(work);
    struct part *part = &work->part;
    part->count = 0;
    for (size_t i = 0; i < job->count; i++)
        if (verdicts[i].kind == VERDICT_UNSET &&
            (part->count == 0 ||
             may_join(work->stage, job, part->operations[0], job->operations[i])))
            work_add_to_part(work, i, job->operations[i]);
    if (part->count > 0)
        work_send_part(work);
    else
        work_finish(work, verdicts);
}

const struct stage_kind split_stage = {
    .stage_size = sizeof(struct stage),
    .work_size = sizeof(struct work),
    .takes = takes,
    .begin = send_next,
    .on_part_done = send_next,
};
