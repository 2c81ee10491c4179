/* Requests to the engine as blocking calls, for code that is a sequence of steps. The loop turns
 * meanwhile, so none may be made from one of its callbacks. */
#ifndef ENGINE_SYNC_CLIENT_H
#define ENGINE_SYNC_CLIENT_H

#include "engine/client.h"
#include "engine/engine_error.h"

/* Its texts are good until the next request. */
struct sync_reply {
    bool ok;
    struct text body;
    struct engine_error failure; /* Unless it is ok. */
    struct http_reply http;
    const char *advice; /* See client_advise. */
};

/* Only the engines' own files read its members. */
struct sync_client {
    const struct engine *engine;
    struct event_base *loop;
    struct client *client;
    struct arena arena; /* For results that live as long as it does. */
    int64_t patience;
    bool stopping, owns_loop, waiting;
    struct buffer path, body;
    struct arena reply_arena;
    struct sync_reply reply;
};

/* `settings` must outlive it. Without a `loop` it makes one. NULL if they cannot be used. */
struct sync_client *sync_client_create(struct event_base *loop,
                                       const struct sink_settings *settings, struct error *error);
void sync_client_destroy(struct sync_client *client);
/* How long to wait for an engine that is away or busy; at first, not at all. Returns the old one.
 */
int64_t sync_client_set_patience(struct sync_client *client, int64_t patience);
/* Frees the results so far, for a client that lives long. */
void sync_client_forget(struct sync_client *client);
/* From now on it has no patience, and waits only briefly for work that the engine has begun. */
void sync_client_stop(struct sync_client *client);

/* The rest is for the engines' files. */

/* Each {} stands for the next argument, a string, escaped. Good until the next such call. */
const char *sync_client_path(struct sync_client *client, const char *form, ...);
/* One try. `json` may be empty. */
struct sync_reply sync_client_try(struct sync_client *client, const char *method, const char *path,
                                  struct text json);
/* For a request that is safe to repeat: tries every node, and then for as long as the patience. */
struct sync_reply sync_client_send(struct sync_client *client, const char *method, const char *path,
                                   struct text json);
/* The same, but only JSON is ok, and a failure is told in `error`, with the request. */
struct sync_reply sync_client_call(struct sync_client *client, const char *method, const char *path,
                                   struct text json, struct error *error);
/* Whether to go on trying after that many tries, of which the first began at that time. */
bool sync_client_may_retry(const struct sync_client *client, const struct engine_error *failure,
                           size_t tries, int64_t began);

/* Whether it is ok. If not, `error` has the engine's words. */
bool sync_reply_check(const struct sync_reply *reply, struct error *error);

static inline struct sync_reply sync_client_get(struct sync_client *client, const char *path,
                                                struct error *error)
{
    return sync_client_call(client, "GET", path, TEXT(""), error);
}

/* Whether it is ok, or has one of those codes, which are separated by blanks. */
static inline bool sync_reply_is_ok_or(struct sync_reply reply, const char *codes)
{
    return reply.ok || engine_error_is(&reply.failure, codes);
}

#endif
