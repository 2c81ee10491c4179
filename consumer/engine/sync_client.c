#include "engine/sync_client.h"

#include "common/base/backoff.h"
#include "common/os/clock.h"
#include "common/os/loop.h"
#include "engine/engine_error.h"

static void keep_reply(void *context, const struct http_reply *reply)
{
    struct dialogue *dialogue = context;
    dialogue->body.size = dialogue->fault.size = 0;
    buffer_append(&dialogue->body, reply->body);
    buffer_append(&dialogue->fault, text_of(reply->error));
    dialogue->reply = (struct http_reply){reply->status, buffer_string(&dialogue->fault),
                                          reply->too_large, .body = buffer_text(&dialogue->body)};
    dialogue->awaited = false;
}

int dialogue_ask(struct dialogue *dialogue, const char *method, const char *path, struct text json)
{
    struct buffer body = {0};
    if (json.size > 0)
        buffer_append(&body, json);
    dialogue->awaited = true;
    client_send(dialogue->client, &(struct client_request){method, path, "application/json",
                                                           json.size > 0 ? &body : NULL, keep_reply,
                                                           .context = dialogue});
    while (dialogue->awaited)
        loop_turn(dialogue->loop, SECOND);
    return dialogue->reply.status;
}

static bool may_pass(const struct http_reply *reply)
{
    return (reply->status == 0 && !reply->too_large) || reply->status == 429 ||
           (reply->status >= 502 && reply->status <= 504);
}

int dialogue_insist(struct dialogue *dialogue, const char *method, const char *path,
                    struct text json)
{
    const int64_t began = clock_now();
    struct backoff backoff = {100 * MILLISECOND, 5 * SECOND, .random = (uint64_t)began};
    for (size_t tries = 1;; tries++) {
        const int status = dialogue_ask(dialogue, method, path, json);
        const bool tried_all = tries >= client_count_nodes(dialogue->client);
        if (!may_pass(&dialogue->reply) || (tried_all && clock_now() - began >= dialogue->patience))
            return status;
        if (tried_all)
            loop_pause(dialogue->loop, backoff_next(&backoff));
    }
}

bool dialogue_succeeded(const struct dialogue *dialogue, struct error *error)
{
    if (dialogue->reply.status / 100 == 2)
        return true;
    struct arena arena = {0};
    const struct complaint complaint = complaint_read(&dialogue->reply, &arena);
    error_set(error, "%s", complaint_describe(&complaint, &arena).data);
    arena_free(&arena);
    return false;
}

void dialogue_free(struct dialogue *dialogue)
{
    buffer_free(&dialogue->body);
    buffer_free(&dialogue->fault);
}
