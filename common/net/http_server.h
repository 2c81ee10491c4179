/* Answers GET and HEAD, one request a connection. libevent's own server has no limit on
 * connections, so a flood of them could take every descriptor that the process has. */
#ifndef COMMON_NET_HTTP_SERVER_H
#define COMMON_NET_HTTP_SERVER_H

#include <event2/event.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

struct http_answer {
    int status;               /* 200, 404 or 503. */
    const char *content_type; /* Plain text, unless this is set. */
    struct buffer body;
};

/* `path` is without its query. */
typedef void http_answer_fn(void *context, struct text path, struct http_answer *answer);

/* `address` is like "0.0.0.0:80", "[::1]:80", "localhost:80" or, for IPv4 and IPv6, ":80". NULL on
 * failure. */
struct http_server *http_server_create(struct event_base *loop, const char *address,
                                       http_answer_fn *answer, void *context, struct error *error);
uint16_t http_server_port(const struct http_server *server);
void http_server_destroy(struct http_server *server);

#endif
