#include "engine/sync_client.h"

#include <stdarg.h>
#include <stdlib.h>

#include "common/base/backoff.h"
#include "common/json/scan.h"
#include "common/net/url.h"
#include "common/os/clock.h"
#include "common/os/loop.h"

struct sync_client *sync_client_create(struct event_base *loop,
                                       const struct sink_settings *settings, struct error *error)
{
    struct sync_client *client = memory_alloc(sizeof(*client));
    *client = (struct sync_client){engine_of(settings->engine), loop != NULL ? loop : loop_create(),
                                   .owns_loop = loop == NULL};
    client->client = client_create(client->loop, NULL, settings, error);
    if (client->client != NULL)
        return client;
    sync_client_destroy(client);
    return NULL;
}

void sync_client_destroy(struct sync_client *client)
{
    if (client == NULL)
        return;
    if (client->client != NULL)
        client_destroy(client->client);
    if (client->owns_loop)
        event_base_free(client->loop);
    buffer_free(&client->path);
    buffer_free(&client->body);
    arena_free(&client->reply_arena);
    arena_free(&client->arena);
    free(client);
}

int64_t sync_client_set_patience(struct sync_client *client, int64_t patience)
{
    const int64_t old = client->patience;
    client->patience = patience;
    return old;
}

void sync_client_forget(struct sync_client *client)
{
    arena_free(&client->arena);
}

void sync_client_stop(struct sync_client *client)
{
    client->stopping = true;
}

const char *sync_client_path(struct sync_client *client, const char *form, ...)
{
    va_list names;
    va_start(names, form);
    client->path.size = 0;
    for (const char *hole; (hole = strstr(form, "{}")) != NULL; form = hole + 2) {
        buffer_append(&client->path, (struct text){form, (size_t)(hole - form)});
        url_append_escaped(&client->path, text_of(va_arg(names, const char *)));
    }
    va_end(names);
    buffer_append(&client->path, text_of(form));
    return buffer_string(&client->path);
}

static void keep_reply(void *context, const struct http_reply *http)
{
    struct sync_client *client = context;
    struct sync_reply *reply = &client->reply;
    client->body.size = 0;
    buffer_append(&client->body, http->body);
    arena_free(&client->reply_arena);
    *reply =
        (struct sync_reply){http->status / 100 == 2, buffer_text(&client->body), .http = *http};
    reply->http.body = reply->body;
    reply->http.error = arena_string(&client->reply_arena, text_of(http->error));
    reply->http.location = NULL;
    reply->advice = client_advise(client->client, http);
    if (!reply->ok)
        reply->failure = engine_error_read(http, &client->reply_arena);
    client->waiting = false;
}

struct sync_reply sync_client_try(struct sync_client *client, const char *method, const char *path,
                                  struct text json)
{
    struct buffer body = {0};
    if (json.size > 0)
        buffer_append(&body, json);
    client->waiting = true;
    client_send(client->client, &(struct client_request){method, path, "application/json",
                                                         json.size > 0 ? &body : NULL, keep_reply,
                                                         .context = client});
    while (client->waiting)
        loop_turn(client->loop, SECOND);
    return client->reply;
}

bool sync_client_may_retry(const struct sync_client *client, const struct engine_error *failure,
                           size_t tries, int64_t began)
{
    const int status = failure->status;
    return (status == 0 || status == 429 || (status >= 502 && status <= 504)) &&
           (tries < client_count_nodes(client->client) ||
            (!client->stopping && clock_now() - began < client->patience));
}

static void pause_for(struct sync_client *client, int64_t duration)
{
    for (const int64_t end = clock_now() + duration; !client->stopping && clock_now() < end;)
        loop_turn(client->loop, end - clock_now());
}

struct sync_reply sync_client_send(struct sync_client *client, const char *method, const char *path,
                                   struct text json)
{
    const int64_t began = clock_now();
    struct backoff backoff = {100 * MILLISECOND, 5 * SECOND, .random = (uint64_t)began};
    for (size_t tries = 1;; tries++) {
        const struct sync_reply reply = sync_client_try(client, method, path, json);
        if (reply.ok || reply.http.too_large ||
            !sync_client_may_retry(client, &reply.failure, tries, began))
            return reply;
        const int64_t pause = backoff_next(&backoff);
        if (tries >= client_count_nodes(client->client))
            pause_for(client, LARGER(pause, reply.http.retry_after));
    }
}

struct sync_reply sync_client_call(struct sync_client *client, const char *method, const char *path,
                                   struct text json, struct error *error)
{
    struct sync_reply reply = sync_client_send(client, method, path, json);
    reply.ok = (sync_reply_check(&reply, error) &&
                (json_scan(reply.body, &(struct json_scan){0}, NULL) ||
                 FAIL(error, "the reply is not JSON; check sink.url"))) ||
               FAIL_IN(error, "%s %s", method, path);
    return reply;
}

bool sync_reply_check(const struct sync_reply *reply, struct error *error)
{
    return reply->ok || engine_error_tell(&reply->failure, error);
}
