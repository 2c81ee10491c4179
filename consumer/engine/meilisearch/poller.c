/* Asks after one task, less often as the task takes longer. */
#include "common/os/clock.h"
#include "engine/meilisearch/parts.h"

#define SHORTEST_POLL (4 * MILLISECOND)
#define LONGEST_POLL (250 * MILLISECOND)

struct poller {
    struct client *client;
    struct task task;
    task_news_fn *on_news;
    void *context;
    int64_t began_at;
};

static void on_reply(void *context, const struct engine_reply *reply);

static void poll_later(struct poller *poller, int64_t retry_after)
{
    const int64_t share = (clock_now() - poller->began_at) / 8;
    struct engine_request request = request_make("GET", "/tasks/");
    buffer_append_integer(&request.path, poller->task.uid);
    request.delay = LARGER(LARGER(SHORTEST_POLL, retry_after), SMALLER(share, LONGEST_POLL));
    client_send(poller->client, request, on_reply, poller);
}

static void on_reply(void *context, const struct engine_reply *reply)
{
    struct poller *poller = context;
    struct task_news news = tasks_read_news(&poller->task, reply);
    news.task = poller->task;
    if (poller->on_news(poller->context, &news))
        poll_later(poller, reply->retry_after);
}

bool poller_start(struct client *client, const struct engine_reply *receipt, struct arena *arena,
                  task_news_fn *on_news, void *context)
{
    struct poller *poller = arena_alloc(arena, 1, sizeof(*poller));
    *poller = (struct poller){
        .client = client, .on_news = on_news, .context = context, .began_at = clock_now()};
    if (!tasks_read_receipt(receipt, &poller->task, arena))
        return false;
    poll_later(poller, 0);
    return true;
}
