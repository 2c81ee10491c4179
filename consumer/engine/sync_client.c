#include "engine/sync_client.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/backoff.h"
#include "common/os/clock.h"
#include "common/os/loop.h"

struct sync_client *sync_client_create(struct event_base *loop,
                                       const struct sink_settings *settings, struct error *error)
{
    struct sync_client *client = memory_alloc(sizeof(*client));
    *client = (struct sync_client){.engine = engine_of(settings->engine),
                                   .settings = settings,
                                   .loop = loop != NULL ? loop : loop_create(),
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
    arena_free(&client->scratch);
    arena_free(&client->arena);
    free(client);
}

void sync_client_wait(struct sync_client *client)
{
    assert(!client->waiting);
    client->waiting = true;
    while (client->waiting)
        loop_turn(client->loop, SECOND);
}

static void keep_reply(void *context, const struct engine_reply *reply)
{
    struct sync_client *client = context;
    arena_free(&client->scratch);
    client->reply = reply_copy(reply, &client->scratch);
    client->waiting = false;
}

struct engine_reply sync_client_try(struct sync_client *client, struct engine_request request)
{
    client_send(client->client, request, keep_reply, client);
    sync_client_wait(client);
    return client->reply;
}

bool sync_client_may_retry(const struct sync_client *client, const struct engine_error *failure,
                           size_t tries, int64_t began)
{
    return engine_error_is_transient(failure) &&
           (tries < client->settings->urls.count ||
            (!client->stopping && clock_now() - began < client->patience));
}

static void pause_for(struct sync_client *client, int64_t duration)
{
    for (const int64_t end = clock_now() + duration; !client->stopping && clock_now() < end;)
        loop_turn(client->loop, end - clock_now());
}

struct engine_reply sync_client_send(struct sync_client *client, struct engine_request request)
{
    const int64_t began = clock_now();
    struct backoff backoff = {
        .first = 100 * MILLISECOND, .longest = 5 * SECOND, .random = (uint64_t)began};
    for (size_t tries = 1;; tries++) {
        const struct engine_reply reply = sync_client_try(client, request_copy(&request));
        if (reply.too_large || !sync_client_may_retry(client, &reply.failure, tries, began)) {
            request_free(&request);
            return reply;
        }
        const int64_t pause = backoff_next(&backoff);
        if (tries >= client->settings->urls.count)
            pause_for(client, LARGER(pause, reply.retry_after));
    }
}

struct engine_reply sync_client_call(struct sync_client *client, struct engine_request request,
                                     struct error *error)
{
    struct engine_reply reply = sync_client_send(client, request_copy(&request));
    reply.ok = (reply_check(&reply, error) &&
                (reply_is_json(&reply) || FAIL(error, "the reply is not JSON; check sink.url"))) ||
               FAIL_IN(error, "%s %s", request.method, buffer_string(&request.path));
    request_free(&request);
    return reply;
}
