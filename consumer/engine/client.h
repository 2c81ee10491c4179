/* HTTP to the engine: its nodes, credentials, extra headers and compression. */
#ifndef ENGINE_CLIENT_H
#define ENGINE_CLIENT_H

#include "engine/engine.h"
#include "engine/reply.h"
#include "engine/request.h"

/* The reply is good only during the call, which may send further requests. */
typedef void client_done_fn(void *context, const struct engine_reply *reply);

/* `shared` is as for http_create. `settings` must outlive the client. NULL if a secret's file
 * cannot be read, or AWS has no source of credentials. */
struct client *client_create(struct event_base *loop, const struct http *shared,
                             const struct sink_settings *settings, struct error *error);
/* Takes the request, and tries it once. `done` is called once, from the loop. */
void client_send(struct client *client, struct engine_request request, client_done_fn *done,
                 void *context);
/* Where the key that signs requests comes from; or NULL. */
const char *client_aws_source(const struct client *client);
/* Of the node in use, without credentials. */
const char *client_url(const struct client *client);
/* Abandons unfinished requests, without calling back. */
void client_destroy(struct client *client);

#endif
