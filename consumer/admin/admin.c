#include "admin/admin.h"

#include <stdlib.h>

#include "admin/snapshot.h"
#include "broker/amqp/worker.h"
#include "common/net/http_server.h"
#include "common/os/clock.h"

#define CLOSING_TIME (200 * MILLISECOND)
#define ENGINE_TIMEOUT (10 * SECOND)

/* A thread polls the servers every few seconds, on a connection of its own. */
struct admin {
    const struct service *service;
    struct http_server *server;
    struct worker poller;
    struct settings settings;    /* The thread's: a shallow copy, with a shorter time-out. */
    struct server_state *latest; /* The loop's. NULL until the first poll has ended. */
};

static void poll_servers(void *context)
{
    struct admin *admin = context;
    struct worker *worker = &admin->poller;
    struct server_links links = {
        .broker = {.settings = &admin->settings.broker, .name = "bulkhop admin"}};
    for (int64_t due_at = 0; !atomic_load(&worker->quitting);) {
        if (clock_now() >= due_at) {
            mailbox_post_one(&worker->news, &servers_poll(&admin->settings, &links, false)->link);
            due_at = clock_now() + admin->settings.admin.interval;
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
    struct admin *admin = context;
    struct list polls;
    mailbox_take(&admin->poller.news, &polls);
    for (struct list *link; (link = list_take(&polls)) != NULL;) {
        free(admin->latest);
        admin->latest = CONTAINER_OF(link, struct server_state, link);
    }
}

static void answer_request(void *context, struct text path, struct http_answer *answer)
{
    const struct admin *admin = context;
    const struct snapshot snapshot = {
        .service = admin->service, .servers = admin->latest, .now = clock_now()};
    answer->status = 200;
    if (text_is(path, "/metrics")) {
        answer->content_type = "text/plain; version=0.0.4; charset=utf-8";
        metrics_write(&snapshot, &answer->body);
    } else if (text_is(path, "/status")) {
        answer->content_type = "application/json";
        health_write_status(&snapshot, &answer->body);
    } else if (!text_is_among(path, "/healthz /readyz")) {
        answer->status = 404;
        buffer_append(&answer->body, TEXT("try /healthz, /readyz, /metrics or /status\n"));
    } else if (text_is(path, "/healthz") || health_is_ready(&snapshot, &answer->body)) {
        buffer_append(&answer->body, TEXT("ok\n"));
    } else {
        answer->status = 503;
    }
}

struct admin *admin_create(const struct service *service, struct error *error)
{
    const struct settings *settings = service->settings;
    struct admin *admin = memory_alloc(sizeof(*admin));
    *admin = (struct admin){.service = service,
                            .poller = {.run = poll_servers, .on_news = on_news, .context = admin},
                            .settings = *settings};
    admin->settings.sink.timeout = SMALLER(settings->sink.timeout, ENGINE_TIMEOUT);
    admin->server =
        http_server_create(service->loop, settings->admin.listen, answer_request, admin, error);
    if (admin->server == NULL) {
        error_prefix(error, "admin.listen");
        free(admin);
        return NULL;
    }
    worker_start(&admin->poller, service->loop);
    LOG(&settings->log, LOG_INFO, "listening",
        FIELD_NUMBER("port", http_server_port(admin->server)));
    return admin;
}

bool admin_check(const struct service *service, const struct settings *settings,
                 struct error *error)
{
    const char *listen = settings->admin.listen;
    if (listen == NULL || text_is(text_of(service->settings->admin.listen), listen))
        return true;
    /* The present listener still has its port. If that port stays, only the new host is tried. */
    const char *port = strrchr(listen, ':');
    const char *old_port = strrchr(text_of(service->settings->admin.listen).data, ':');
    struct arena arena = {0};
    if (port != NULL && text_is(text_of(old_port), port))
        listen = arena_format(&arena, "%.*s:0", (int)(port - listen), listen);
    struct http_server *server = http_server_create(service->loop, listen, NULL, NULL, error);
    arena_free(&arena);
    if (server == NULL)
        return FAIL_IN(error, "admin.listen");
    http_server_destroy(server);
    return true;
}

void admin_quit(struct admin *admin)
{
    http_server_destroy(admin->server);
    worker_quit(&admin->poller);
}

bool admin_destroy(struct admin *admin)
{
    if (!worker_join(&admin->poller, clock_now() + CLOSING_TIME))
        return false;
    on_news(admin);
    worker_free(&admin->poller);
    free(admin->latest);
    free(admin);
    return true;
}
