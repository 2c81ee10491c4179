/* Keeps a dated write and another queue's write to the same document apart. Otherwise a change
 * could be stored between the judging of a copy and its write, and the copy would land over it.
 *
 * Every job of the process claims its documents, and waits for the earlier claims that it would
 * cross. Two undated jobs never cross, and neither do those of one queue, whose window orders them.
 */
#include "common/base/hashes.h"
#include "stages/stage.h"

struct claim {
    struct work work;
    struct list in_process;  /* Oldest first. */
    struct buffer documents; /* Their hashes, if the job is dated and another has asked. */
    bool is_waiting;
    bool is_turned_back; /* A job that it waited for has failed, and may yet land. */
};

static bool is_dated(const struct claim *claim)
{
    return origin_is_dated(claim->work.job.operations[0]->origin);
}

static uint64_t hash_document(const struct operation *operation)
{
    return text_hash_for_table(operation->id, text_hash_for_table(operation->index, 0));
}

static bool may_reach(const struct operation *query, const struct sink_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (text_matches(job->operations[i]->index, query->index) ||
            text_matches(query->index, job->operations[i]->index))
            return true;
    return false;
}

static bool share_document(struct claim *dated, const struct sink_job *other)
{
    const struct sink_job *job = &dated->work.job;
    if (dated->documents.size == 0) {
        for (size_t i = 0; i < job->count; i++)
            hashes_add(&dated->documents, hash_document(job->operations[i]));
        hashes_sort(&dated->documents);
    }
    for (size_t i = 0; i < other->count; i++)
        if (hashes_have(&dated->documents, hash_document(other->operations[i])))
            return true;
    return false;
}

static bool cross(struct claim *a, struct claim *b)
{
    const struct sink_job *of_a = &a->work.job, *of_b = &b->work.job;
    if (a->work.chain == b->work.chain || (!is_dated(a) && !is_dated(b)))
        return false;
    if (of_a->operations[0]->query != NULL)
        return may_reach(of_a->operations[0], of_b);
    if (of_b->operations[0]->query != NULL)
        return may_reach(of_b->operations[0], of_a);
    return is_dated(a) ? share_document(a, of_b) : share_document(b, of_a);
}

static bool must_wait(struct claim *claim)
{
    const struct list *all = claim->work.chain->options.claims;
    for (struct list *link = all->next; link != &claim->in_process; link = link->next)
        if (cross(CONTAINER_OF(link, struct claim, in_process), claim))
            return true;
    return false;
}

/* A write in doubt pauses the process's other queues, but not the jobs that they have begun. */
static void on_done(void *context, const struct verdict *verdicts)
{
    struct claim *claim = context;
    bool has_failed = false;
    for (size_t i = 0; i < claim->work.job.count; i++)
        has_failed |= verdicts[i].kind == VERDICT_RETRY || verdicts[i].kind == VERDICT_THROTTLED;
    LIST_EACH (link, claim->work.chain->options.claims) {
        struct claim *other = CONTAINER_OF(link, struct claim, in_process);
        other->is_turned_back |= has_failed && other->is_waiting && cross(claim, other);
    }
    work_finish(&claim->work, verdicts);
}

static void send_on(struct claim *claim)
{
    struct work *work = &claim->work;
    const struct sink_job job = work_derive(work, work->job.operations, work->job.count, on_done);
    claim->is_waiting = false;
    work_pass_on(work, &job);
}

static void on_timer(void *context)
{
    struct stage *stage = context;
    LIST_EACH (link, &stage->works) {
        struct claim *claim = (struct claim *)CONTAINER_OF(link, struct work, link);
        if (!claim->is_waiting)
            continue;
        if (claim->is_turned_back || !work_has_time(&claim->work))
            work_give_up(&claim->work,
                         (struct verdict){.kind = VERDICT_UNSENT,
                                          .error = TEXT("another queue has the document")});
        else if (!must_wait(claim))
            send_on(claim);
    }
}

static bool takes(const struct sink_job *job)
{
    return job->count > 0 && job->operations[0]->origin != NULL;
}

static void begin(struct work *work)
{
    struct claim *claim = (struct claim *)work;
    list_append(work->chain->options.claims, &claim->in_process);
    claim->is_waiting = must_wait(claim);
    if (!claim->is_waiting)
        send_on(claim);
}

/* By now the job's window has had its verdicts, and so the journal has its entries. */
static void free_claim(struct work *work)
{
    struct claim *claim = (struct claim *)work;
    list_remove(&claim->in_process);
    buffer_free(&claim->documents);
    LIST_EACH (link, work->chain->options.claims) {
        const struct claim *other = CONTAINER_OF(link, struct claim, in_process);
        if (other->is_waiting)
            stage_set_timer(other->work.stage, 0);
    }
}

const struct stage_kind claim_stage = {
    .work_size = sizeof(struct claim),
    .takes = takes,
    .begin = begin,
    .on_timer = on_timer,
    .free_work = free_claim,
};
