#include "engine/read.h"

#include <stdlib.h>

static struct read_call *create_call(struct sink *sink)
{
    struct read_call *call = memory_zeroed(1, sizeof(*call));
    call->sink = sink;
    list_append(&sink->readings, &call->link);
    return call;
}

void sink_look_up(struct sink *sink, const struct lookup_job *job)
{
    struct read_call *call = create_call(sink);
    call->lookup = *job;
    engine_of(sink->settings->engine)->read->look_up(call);
}

void sink_search(struct sink *sink, const struct search_job *job)
{
    struct read_call *call = create_call(sink);
    call->search = *job;
    engine_of(sink->settings->engine)->read->search(call);
}

void read_call_post(struct read_call *call, const char *path, struct buffer *json,
                    http_done_fn *done)
{
    client_send(call->sink->client, &(struct client_request){"POST", path, "application/json", json,
                                                             done, .context = call});
}

/* Reading is never a message's fault, unless its document is too large for a reply. */
struct verdict read_call_classify(struct read_call *call, const struct http_reply *reply)
{
    const struct engine_error failure = engine_error_read(reply, &call->arena);
    const int status = reply->status;
    if (status / 100 == 2)
        return (struct verdict){VERDICT_RETRY, .error = TEXT("the engine's reply is incomplete")};
    return (struct verdict){reply->too_large || status == 413 ? VERDICT_TOO_LARGE
                            : status == 429                   ? VERDICT_THROTTLED
                            : status == 400 || status == 403  ? VERDICT_INDEX_DOWN
                                                              : VERDICT_RETRY,
                            engine_error_describe(&failure, &call->arena),
                            .retry_after = reply->retry_after};
}

void read_call_free(struct read_call *call)
{
    list_remove(&call->link);
    arena_free(&call->arena);
    free(call);
}

void read_call_end_lookup(struct read_call *call, size_t position, struct verdict failure)
{
    const struct lookup_job *job = &call->lookup;
    for (; position < job->count; position++)
        job->on_found(job->context, position, &(struct stored){.failure = failure});
    job->done(job->context);
    read_call_free(call);
}

void read_call_end_search(struct read_call *call, struct verdict verdict)
{
    call->search.done(call->search.context, &verdict);
    read_call_free(call);
}

bool read_call_goes_on(struct read_call *call)
{
    if (call->search.goes_on(call->search.context))
        return true;
    read_call_end_search(call, (struct verdict){VERDICT_UNFINISHED, .error = TEXT("")});
    return false;
}
