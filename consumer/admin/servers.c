#include "admin/servers.h"

#include "broker/topology/topology.h"
#include "engine/inspect.h"

/* Once one leader has kept a poll waiting in vain, that poll waits for no other. */
static bool look_at_queue(struct link *link, const char *name, bool thorough,
                          struct server_state *servers, struct queue_state *state)
{
    const bool first_fault = servers->count_fault.text[0] == '\0';
    struct error error;
    if (link->amqp == NULL && !link_connect(link, &servers->broker_fault))
        return false;
    if ((thorough && first_fault ? count_queue : topology_look)(link, name, state, &error))
        return true;
    if (first_fault)
        servers->count_fault = error;
    *state = (struct queue_state){.exists = true};
    return true;
}

/* An empty dead-letter queue has no consumer either, so its live queue's leader vouches for it. */
static bool look_at_queues(const struct settings *settings, struct link *link, bool thorough,
                           struct server_state *servers)
{
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct queue_state *live = &servers->queues[i].live, *dead = &servers->queues[i].dead;
        if (!look_at_queue(link, settings->queues[i].name, thorough, servers, live) ||
            !look_at_queue(link, settings->queues[i].dead_queue, thorough, servers, dead))
            return false;
        dead->counted |= !thorough && live->counted && dead->prompt;
    }
    return true;
}

static bool look_at_engine(const struct settings *settings, struct sync_client **client,
                           struct server_state *servers)
{
    if (*client == NULL)
        *client = sync_client_create(NULL, &settings->sink, &servers->engine_fault);
    if (*client == NULL)
        return false;
    arena_free(&(*client)->arena); /* The results of the last poll. */
    return inspect_backlog(*client, &servers->task_backlog, &servers->engine_fault);
}

void servers_close(struct server_links *links)
{
    link_close(&links->broker);
    sync_client_destroy(links->engine);
    links->engine = NULL;
}

struct server_state *servers_poll(const struct settings *settings, struct server_links *links,
                                  bool thorough)
{
    struct server_state *servers =
        memory_zeroed(1, sizeof(*servers) + settings->queue_count * sizeof(servers->queues[0]));
    servers->task_backlog = -1;
    servers->broker_answers = look_at_queues(settings, &links->broker, thorough, servers);
    servers->engine_answers =
        settings->sink.urls.count > 0 && look_at_engine(settings, &links->engine, servers);
    return servers;
}
