#include "admin/admin.h"

#include <stdlib.h>

#include "admin/poller.h"
#include "admin/snapshot.h"
#include "common/net/http_server.h"
#include "common/os/clock.h"

#define CLOSING_TIME (200 * MILLISECOND)

struct admin {
    const struct service *service;
    struct http_server *server;
    struct poller *poller;
};

static void answer_request(void *context, struct text path, struct http_answer *answer)
{
    const struct admin *admin = context;
    const struct snapshot snapshot = {
        .service = admin->service, .servers = poller_latest(admin->poller), .now = clock_now()};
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
    admin->service = service;
    admin->server =
        http_server_create(service->loop, settings->admin.listen, answer_request, admin, error);
    if (admin->server == NULL) {
        error_prefix(error, "admin.listen");
        free(admin);
        return NULL;
    }
    admin->poller = poller_create(service->loop, settings);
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
    poller_quit(admin->poller);
}

bool admin_destroy(struct admin *admin)
{
    if (!poller_destroy(admin->poller, clock_now() + CLOSING_TIME))
        return false;
    free(admin);
    return true;
}
