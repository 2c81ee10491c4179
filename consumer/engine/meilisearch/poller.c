#include "engine/meilisearch/poller.h"

#include <inttypes.h>

#include "common/os/clock.h"

#define SHORTEST_POLL (4 * MILLISECOND)
#define LONGEST_POLL (250 * MILLISECOND)

static void poll_later(struct task_poller *poller, int64_t retry_after)
{
    const int64_t least = LARGER(SHORTEST_POLL, retry_after);
    const int64_t share = (clock_now() - poller->began_at) / 8;
    const struct timeval delay = clock_timeval(LARGER(least, SMALLER(share, LONGEST_POLL)));
    evtimer_add(poller->timer, &delay);
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct task_poller *poller = context;
    struct arena arena = {0};
    const struct task_news news = tasks_read_news(&poller->task, reply, &arena);
    if (poller->on_news(poller->context, &news))
        poll_later(poller, reply->retry_after);
    arena_free(&arena);
}

static void on_timer(evutil_socket_t socket, short what, void *context)
{
    struct task_poller *poller = context;
    struct buffer path = {0};
    (void)socket, (void)what;
    buffer_format(&path, "/tasks/%" PRId64, poller->task.uid);
    client_get(poller->client, buffer_string(&path), on_reply, poller);
    buffer_free(&path);
}

void task_poller_start(struct task_poller *poller, struct event_base *loop)
{
    poller->began_at = clock_now();
    poller->timer = memory_require(evtimer_new(loop, on_timer, poller));
    poll_later(poller, 0);
}

void task_poller_free(struct task_poller *poller)
{
    if (poller->timer != NULL)
        event_free(poller->timer);
}
