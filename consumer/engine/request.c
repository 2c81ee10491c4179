#include "engine/request.h"

#include <assert.h>

#include "common/net/url.h"

struct engine_request request_make(const char *method, const char *path, ...)
{
    struct engine_request request = {.method = method, .content_type = "application/json"};
    assert(path[0] == '/');
    va_list names;
    va_start(names, path);
    for (const char *hole; (hole = strstr(path, "{}")) != NULL; path = hole + 2) {
        buffer_append(&request.path, text_first(text_of(path), (size_t)(hole - path)));
        url_append_escaped(&request.path, text_of(va_arg(names, const char *)));
    }
    va_end(names);
    buffer_append(&request.path, text_of(path));
    return request;
}

struct engine_request request_with(struct engine_request request, struct text json)
{
    assert(request.body.size == 0);
    buffer_append(&request.body, json);
    return request;
}

struct engine_request request_copy(const struct engine_request *request)
{
    struct engine_request copy = *request;
    copy.path = copy.body = (struct buffer){0};
    buffer_append(&copy.path, buffer_text(&request->path));
    return request_with(copy, buffer_text(&request->body));
}

void request_free(struct engine_request *request)
{
    buffer_free(&request->path);
    buffer_free(&request->body);
}
