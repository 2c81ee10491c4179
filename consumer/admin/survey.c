#include "admin/survey.h"

#include "sink/inspector.h"

static bool look_at_queues(const struct settings *settings, struct link *link,
                           struct survey *survey)
{
    struct error *error = &survey->broker_fault;
    bool good = link->amqp != NULL || link_connect(link, error);
    for (size_t i = 0; good && i < settings->queue_count; i++)
        good = topology_look(link, settings->queues[i].name, &survey->queues[i].live, error) &&
               topology_look(link, settings->queues[i].dead_queue, &survey->queues[i].dead, error);
    return good;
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

struct survey *survey_take(const struct settings *settings, struct link *link)
{
    struct survey *survey =
        memory_zeroed(1, sizeof(*survey) + settings->queue_count * sizeof(survey->queues[0]));
    survey->task_backlog = -1;
    survey->broker_answers = look_at_queues(settings, link, survey);
    survey->engine_answers = settings->sink.urls.count > 0 && look_at_engine(settings, survey);
    return survey;
}
