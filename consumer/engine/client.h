/* HTTP to the engine: its nodes, credentials, extra headers and compression. */
#ifndef ENGINE_CLIENT_H
#define ENGINE_CLIENT_H

#include "common/net/http.h"
#include "engine/engine.h"

struct client_request {
    const char *method;
    const char *path; /* From its first slash, escaped, with any query. */
    const char *content_type;
    struct buffer *body; /* Optional. Its contents are taken, and it is left empty. */
    http_done_fn *done;
    void *context;
    struct http_guard guard;
};

/* `shared` is as for http_create. `settings` must outlive it. NULL if a secret's file cannot be
 * read, or AWS has no source. */
struct client *client_create(struct event_base *loop, const struct http *shared,
                             const struct sink_settings *settings, struct error *error);
void client_send(struct client *client, const struct client_request *request);
void client_get(struct client *client, const char *path, http_done_fn *done, void *context);
/* What to check after a failure of the connection or the credentials; or NULL. */
const char *client_advise(const struct client *client, const struct http_reply *reply);
/* Where the key that signs its requests comes from; or NULL. */
const char *client_aws_source(const struct client *client);
/* Of the node in use, without credentials. */
const char *client_url(const struct client *client);
size_t client_count_nodes(const struct client *client);

/* Abandons the requests in flight. */
void client_destroy(struct client *client);

#endif
