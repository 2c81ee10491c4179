/* Requests to the engine as blocking calls, for code that is a sequence of steps. Each sends its
 * request on the loop and turns the loop until the reply has come, so none may be made from one of
 * the loop's callbacks. */
#ifndef ENGINE_SYNC_CLIENT_H
#define ENGINE_SYNC_CLIENT_H

#include "engine/client.h"

struct sync_client {
    /* The client's owner may set the first three members at any time, and empty the fourth. */
    int64_t patience;      /* How long to wait for an engine that is away or busy; at first 0. */
    int64_t task_patience; /* Unless 0, how long to wait for work that the engine has begun. */
    bool stopping; /* Ends the patience and, soon, any wait for work that the engine has begun. */
    struct arena arena; /* For results. */

    const struct engine *engine;
    const struct sink_settings *settings;
    struct event_base *loop;
    struct client *client;
    bool owns_loop, waiting;
    struct engine_reply reply; /* The latest. */
    struct arena scratch;      /* Has that reply, and is emptied when the next one comes. */
};

/* `settings` must outlive the client. Without a `loop` it makes one. NULL if the settings cannot be
 * used. */
struct sync_client *sync_client_create(struct event_base *loop,
                                       const struct sink_settings *settings, struct error *error);
void sync_client_destroy(struct sync_client *client);

/* The rest is for the engines' files. The first three take the request, and their reply is good
 * until the next one comes. */

/* One try. */
struct engine_reply sync_client_try(struct sync_client *client, struct engine_request request);
/* For a request that is safe to repeat: tries every node, and then for as long as the patience. */
struct engine_reply sync_client_send(struct sync_client *client, struct engine_request request);
/* The same, but only JSON is ok, and `error` gets a failure, with the request's method and path. */
struct engine_reply sync_client_call(struct sync_client *client, struct engine_request request,
                                     struct error *error);
/* Whether to go on trying after that many tries, of which the first began at that time. */
bool sync_client_may_retry(const struct sync_client *client, const struct engine_error *failure,
                           size_t tries, int64_t began);
/* Sets `waiting`, and turns the loop until a callback has cleared it. */
void sync_client_wait(struct sync_client *client);

#endif
