/* A request to the engine as a value, so that one function can write it for a call on the loop and
 * for straight-line code alike. No I/O. */
#ifndef ENGINE_REQUEST_H
#define ENGINE_REQUEST_H

#include "common/net/http.h"

/* A request owns its buffers, to which its maker may append. Whoever sends the request frees it. */
struct engine_request {
    const char *method;       /* A literal, as is the next. */
    const char *content_type; /* Of the body. */
    struct buffer path;       /* From its first slash, escaped, with any query. */
    struct buffer body;       /* May stay empty. */
    struct http_guard guard;  /* Optional. */
    /* Optional: called at sink.timeout, with the reply's context. The reply is then awaited until
     * sink_longest_write. */
    void (*on_overdue)(void *context);
    int64_t delay; /* How long to wait before sending it. */
};

/* Each {} in `path` stands for the next argument, a string, which is escaped. A body is JSON. */
struct engine_request request_make(const char *method, const char *path, ...);
/* The same request, with a copy of `json` as its body. */
struct engine_request request_with(struct engine_request request, struct text json);
struct engine_request request_copy(const struct engine_request *request);
void request_free(struct engine_request *request);

#endif
