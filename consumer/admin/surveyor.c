#include "admin/surveyor.h"

#include <stdlib.h>

#include "broker/amqp/worker.h"
#include "common/os/clock.h"

#define ENGINE_TIMEOUT (10 * SECOND)

struct surveyor {
    struct worker worker;
    struct settings settings; /* A shallow copy. */
    struct survey *latest;    /* The loop's. */
};

static void run_thread(void *context)
{
    struct surveyor *surveyor = context;
    struct worker *worker = &surveyor->worker;
    struct link link = {&surveyor->settings.broker, "bulkhop admin", .publishes = false};
    for (int64_t due_at = 0; !atomic_load(&worker->quitting);) {
        if (clock_now() >= due_at) {
            mailbox_post_one(&worker->news, &survey_take(&surveyor->settings, &link, false)->link);
            due_at = clock_now() + surveyor->settings.admin.interval;
        }
        amqp_frame_t frame;
        struct error error;
        while (link.amqp != NULL && link_read(&link, &frame, &error) == LINK_FRAME)
            continue; /* Reading keeps up the heartbeats. */
        mailbox_wait(&worker->orders, SMALLER(due_at - clock_now(), SECOND / 2));
    }
    link_close(&link);
}

static void on_news(void *context)
{
    struct surveyor *surveyor = context;
    struct list surveys;
    list_init(&surveys);
    mailbox_take(&surveyor->worker.news, &surveys);
    for (struct list *link; (link = list_take(&surveys)) != NULL;) {
        free(surveyor->latest);
        surveyor->latest = CONTAINER_OF(link, struct survey, link);
    }
}

struct surveyor *surveyor_create(struct event_base *loop, const struct settings *settings)
{
    struct surveyor *surveyor = memory_alloc(sizeof(*surveyor));
    *surveyor = (struct surveyor){
        .worker = {.run = run_thread, .on_news = on_news, .context = surveyor},
        .settings = *settings,
    };
    surveyor->settings.sink.timeout = SMALLER(settings->sink.timeout, ENGINE_TIMEOUT);
    worker_start(&surveyor->worker, loop);
    return surveyor;
}

const struct survey *surveyor_latest(const struct surveyor *surveyor)
{
    return surveyor->latest;
}

bool surveyor_destroy(struct surveyor *surveyor, int64_t deadline)
{
    worker_quit(&surveyor->worker);
    if (!worker_join(&surveyor->worker, deadline))
        return false;
    on_news(surveyor);
    worker_free(&surveyor->worker);
    free(surveyor->latest);
    free(surveyor);
    return true;
}
