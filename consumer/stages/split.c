/* The last stage: cuts a job into requests that the engine can take, and sends one after another.
 *
 * By kind: unless the engine `mixes_operations`, each request has one index and one kind of
 * operation. Of index a, delete b, index c, the requests are a and c, and then b. No document has
 * operations of two kinds in such a job, so each document's order is kept.
 *
 * By size: a request that is too large, or a lookup whose reply is, halves the limit on requests
 * and is sent again. The limit grows back by a quarter with each request that gets through. A
 * single operation that is too large is the window's concern. */
#include "stages/stage.h"

/* The limits count operations. */
struct splitter {
    struct stage stage;
    size_t write_limit, lookup_limit;
};

struct splitting {
    struct work work;
    size_t first; /* The operations before this one have their verdicts. */
};

static size_t *limit_for(const struct work *work)
{
    struct splitter *splitter = (struct splitter *)work->stage;
    return work->job.on_found != NULL ? &splitter->lookup_limit : &splitter->write_limit;
}

static bool may_join(const struct work *work, const struct operation *first,
                     const struct operation *other)
{
    return work->chain->engine->mixes_operations ||
           (text_equal(other->index, first->index) &&
            (work->job.on_found != NULL || other->kind == first->kind));
}

/* Returns whether the request is to be sent again in smaller ones. */
static bool adjust_limit(const struct work *work, const struct verdict *verdicts, size_t count)
{
    return limit_adjust(limit_for(work), verdicts, count, VERDICT_TOO_LARGE);
}

static void send_next(struct work *work)
{
    size_t *first = &((struct splitting *)work)->first;
    const struct sink_job *job = &work->job;
    const struct verdict *verdicts = work_verdicts(work);
    const bool has_sent = work->part.count > 0;
    while (*first < job->count && verdicts[*first].kind != VERDICT_UNSET)
        ++*first;
    if (*first == job->count || (has_sent && !work_has_time(work))) {
        work_give_up(work, OUT_OF_TIME);
        return;
    }
    work->part.count = 0;
    for (size_t i = *first; i < job->count && work->part.count < *limit_for(work); i++)
        if (verdicts[i].kind == VERDICT_UNSET &&
            may_join(work, job->operations[*first], job->operations[i]))
            work_add_to_part(work, i, job->operations[i]);
    work_send_part(work, job->on_found);
}

static void on_part_done(struct work *work, const struct verdict *verdicts)
{
    const struct part *part = &work->part;
    if (adjust_limit(work, verdicts, part->count))
        for (size_t i = 0; i < part->count; i++)
            work_verdicts(work)[part->positions[i]].kind = VERDICT_UNSET;
    if (verdicts_stop_all(verdicts, part->count))
        work_give_up(work, verdicts[0]);
    else
        send_next(work);
}

static void on_whole_done(void *context, const struct verdict *verdicts)
{
    struct work *work = context;
    if (!adjust_limit(work, verdicts, work->job.count))
        work_finish(work, verdicts);
    else if (work_has_time(work))
        send_next(work);
    else
        work_give_up(work, OUT_OF_TIME);
}

static bool takes(const struct sink_job *job)
{
    return job->count > 1;
}

/* Nearly every job is one request, which needs no copy of its operations or verdicts. */
static void begin(struct work *work)
{
    const struct sink_job whole =
        work_derive(work, work->job.operations, work->job.count, on_whole_done);
    bool fits = whole.count <= *limit_for(work);
    for (size_t i = 1; fits && !work->chain->engine->mixes_operations && i < whole.count; i++)
        fits = may_join(work, whole.operations[0], whole.operations[i]);
    if (fits)
        work_pass_on(work, &whole);
    else
        send_next(work);
}

static void open_splitter(struct stage *stage)
{
    struct splitter *splitter = (struct splitter *)stage;
    splitter->write_limit = splitter->lookup_limit = HIGHEST_LIMIT;
}

const struct stage_kind split_stage = {
    .stage_size = sizeof(struct splitter),
    .work_size = sizeof(struct splitting),
    .takes = takes,
    .begin = begin,
    .open = open_splitter,
    .on_part_done = on_part_done,
};
