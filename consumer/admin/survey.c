#include "admin/survey.h"

#include "broker/topology/count.h"
#include "engine/inspector.h"

/* After one leader has kept it waiting, it waits for no other. */
static bool look_at_queue(struct link *link, const char *name, bool thorough, struct survey *survey,
                          struct queue_state *state)
{
    const bool first_fault = survey->count_fault.text[0] == '\0';
    struct error error;
    if (link->amqp == NULL && !link_connect(link, &survey->broker_fault))
        return false;
    if ((thorough && first_fault ? count_queue : topology_look)(link, name, state, &error))
        return true;
    if (first_fault)
        survey->count_fault = error;
    *state = (struct queue_state){.exists = true};
    return true;
}

/* An empty dead-letter queue has no consumer either, so its live queue's leader vouches for it. */
static bool look_at_queues(const struct settings *settings, struct link *link, bool thorough,
                           struct survey *survey)
{
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct queue_state *live = &survey->queues[i].live, *dead = &survey->queues[i].dead;
        if (!look_at_queue(link, settings->queues[i].name, thorough, survey, live) ||
            !look_at_queue(link, settings->queues[i].dead_queue, thorough, survey, dead))
            return false;
        dead->counted |= !thorough && live->counted && dead->prompt;
    }
    return true;
}

static bool look_at_engine(const struct settings *settings, struct survey *survey)
{
    struct inspector *inspector = inspector_create(&settings->sink, &survey->engine_fault);
    if (inspector == NULL)
        return false;
    const bool answers = inspector_backlog(inspector, &survey->task_backlog, &survey->engine_fault);
    inspector_destroy(inspector);
    return answers;
}

struct survey *survey_take(const struct settings *settings, struct link *link, bool thorough)
{
    struct survey *survey =
        memory_zeroed(1, sizeof(*survey) + settings->queue_count * sizeof(survey->queues[0]));
    survey->task_backlog = -1;
    survey->broker_answers = look_at_queues(settings, link, thorough, survey);
    survey->engine_answers = settings->sink.urls.count > 0 && look_at_engine(settings, survey);
    return survey;
}
