/* Takes every job in the engine's place, and hands each operation to the diversion. */
#include "stages/stage.h"

static bool takes(const struct sink_job *job)
{
    (void)job;
    return true;
}

static void begin(struct work *work)
{
    stage_set_timer(work->stage, 0);
}

static void divert(struct work *work)
{
    const struct stages_options *options = &work->chain->options;
    const struct sink_job *job = &work->job;
    struct verdict *verdicts = work_verdicts(work);
    bool good = options->failure->text[0] == '\0';
    for (size_t i = 0; good && !job->probe && !job->vets && i < job->count; i++)
        good = options->diversion->take(options->diversion->context, job->operations[i],
                                        options->failure);
    for (size_t i = 0; i < LARGER(job->count, 1); i++)
        verdicts[i] =
            (struct verdict){.kind = good ? VERDICT_STORED : VERDICT_UNSENT, .error = TEXT("")};
    work_finish(work, verdicts);
}

/* A job that comes meanwhile waits for the timer again, so that the loop gets a turn. */
static void on_timer(void *context)
{
    struct stage *stage = context;
    struct list due;
    list_init(&due);
    list_move(&due, &stage->works);
    for (struct list *link; (link = list_take(&due)) != NULL;)
        divert(CONTAINER_OF(link, struct work, link));
}

const struct stage_kind divert_stage = {
    .takes = takes,
    .begin = begin,
    .on_timer = on_timer,
};
