#include "admin/poller.h"

#include <stdlib.h>

#include "broker/amqp/worker.h"
#include "common/os/clock.h"

#define ENGINE_TIMEOUT (10 * SECOND)

struct poller {
    struct worker worker;
    struct settings settings;    /* A shallow copy, with a shorter time-out. */
    struct server_state *latest; /* The loop's. */
};

static void run_thread(void *context)
{
    struct poller *poller = context;
    struct worker *worker = &poller->worker;
    struct server_links links = {
        .broker = {.settings = &poller->settings.broker, .name = "bulkhop admin"}};
    for (int64_t due_at = 0; !atomic_load(&worker->quitting);) {
        if (clock_now() >= due_at) {
            mailbox_post_one(&worker->news, &servers_poll(&poller->settings, &links, false)->link);
            due_at = clock_now() + poller->settings.admin.interval;
        }
        amqp_frame_t frame;
        struct error error;
        while (links.broker.amqp != NULL && link_read(&links.broker, &frame, &error) == LINK_FRAME)
            continue; /* Reading keeps up the heartbeats. */
        mailbox_wait(&worker->orders, SMALLER(due_at - clock_now(), SECOND / 2));
    }
    servers_close(&links);
}

static void on_news(void *context)
{
    struct poller *poller = context;
    struct list polls;
    list_init(&polls);
    mailbox_take(&poller->worker.news, &polls);
    for (struct list *link; (link = list_take(&polls)) != NULL;) {
        free(poller->latest);
        poller->latest = CONTAINER_OF(link, struct server_state, link);
    }
}

struct poller *poller_create(struct event_base *loop, const struct settings *settings)
{
    struct poller *poller = memory_alloc(sizeof(*poller));
    *poller = (struct poller){
        .worker = {.run = run_thread, .on_news = on_news, .context = poller},
        .settings = *settings,
    };
    poller->settings.sink.timeout = SMALLER(settings->sink.timeout, ENGINE_TIMEOUT);
    worker_start(&poller->worker, loop);
    return poller;
}

const struct server_state *poller_latest(const struct poller *poller)
{
    return poller->latest;
}

void poller_quit(struct poller *poller)
{
    worker_quit(&poller->worker);
}

bool poller_destroy(struct poller *poller, int64_t deadline)
{
    if (!worker_join(&poller->worker, deadline))
        return false;
    on_news(poller);
    worker_free(&poller->worker);
    free(poller->latest);
    free(poller);
    return true;
}
