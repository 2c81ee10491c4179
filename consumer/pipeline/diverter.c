#include "pipeline/diverter.h"

#include <stdlib.h>

struct diverter {
    const struct diversion *diversion;
    struct error *failure;
    struct event *wake;
    struct buffer jobs; /* Of struct sink_job. */
};

static void finish(const struct diverter *diverter, const struct sink_job *job)
{
    const struct diversion *diversion = diverter->diversion;
    bool good = diverter->failure->text[0] == '\0';
    for (size_t i = 0; good && !job->probe && i < job->count; i++)
        good = diversion->take(diversion->context, job->operations[i], diverter->failure);
    const size_t count = LARGER(job->count, 1);
    struct verdict *verdicts = memory_alloc(count * sizeof(*verdicts));
    for (size_t i = 0; i < count; i++)
        verdicts[i] = (struct verdict){good ? VERDICT_STORED : VERDICT_UNSENT, .error = TEXT("")};
    job->done(job->context, job->token, verdicts);
    free(verdicts);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
    struct diverter *diverter = context;
    struct buffer due = diverter->jobs;
    const struct sink_job *jobs = (const void *)due.data;
    (void)fd, (void)what;
    diverter->jobs = (struct buffer){0};
    for (size_t i = 0; i < due.size / sizeof(*jobs); i++)
        finish(diverter, &jobs[i]);
    buffer_free(&due);
}

struct diverter *diverter_create(struct event_base *loop, const struct diversion *diversion,
                                 struct error *failure)
{
    struct diverter *diverter = memory_alloc(sizeof(*diverter));
    *diverter = (struct diverter){diversion, failure,
                                  .wake = memory_require(evtimer_new(loop, on_wake, diverter))};
    return diverter;
}

/* A timer, since an event that made itself active again would keep the loop from returning. */
void diverter_start(void *context, const struct sink_job *job)
{
    struct diverter *diverter = context;
    buffer_append_item(&diverter->jobs, job, sizeof(*job));
    evtimer_add(diverter->wake, &(struct timeval){0});
}

void diverter_destroy(struct diverter *diverter)
{
    if (diverter == NULL)
        return;
    event_free(diverter->wake);
    buffer_free(&diverter->jobs);
    free(diverter);
}
