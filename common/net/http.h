/* HTTP requests on libcurl's multi interface and a libevent loop, over kept-alive connections. */
#ifndef COMMON_NET_HTTP_H
#define COMMON_NET_HTTP_H

#include <event2/event.h>

#include "common/base/buffer.h"
#include "common/net/tls.h"

struct http_reply {
    int status;           /* 0 if no whole reply came. */
    const char *error;    /* Why none came. */
    bool too_large;       /* The reply passed `reply_limit`. */
    const char *location; /* Where a redirect points, in full; or NULL. */
    struct text body;
    int64_t retry_after; /* As an error's header asks, up to a minute; or 0. */
    bool withheld;       /* The request's guard kept its body from going out whole. */
    bool unanswered;     /* No whole reply came, though the server may have got the request. */
    bool timed_out;
};

/* Asked before each piece of a request's body is sent. */
struct http_guard {
    bool (*allows)(void *context);
    void *context;
};

/* The reply is good only during the call. The callback may start further requests. */
typedef void http_done_fn(void *context, const struct http_reply *reply);

/* Everything is copied or taken, so nothing need outlive http_send. */
struct http_request {
    const char *method;
    const char *url;
    struct text headers;             /* "Name: value", a line each. */
    const char *username, *password; /* Basic authentication, if there is a username. */
    const struct tls_files *tls;
    bool direct;             /* Past any proxy that the environment names. */
    struct buffer *body;     /* Optional. Its contents are taken, and it is left empty. */
    struct http_guard guard; /* Optional. Its context must last until `done`. */
    int64_t timeout;
    size_t reply_limit;
    http_done_fn *done;
    void *context;
};

/* With `shared`, which is optional and on the same loop, the two share their connections.
 * Either may be destroyed first. */
struct http *http_create(struct event_base *loop, const struct http *shared);
/* `done` is called exactly once, from the loop, unless `http` is destroyed first. Only a GET is
 * ever sent twice. */
void http_send(struct http *http, const struct http_request *request);
/* Abandons the requests in flight that were sent through this one. */
void http_destroy(struct http *http);

#endif
