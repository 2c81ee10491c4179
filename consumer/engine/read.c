#include "engine/read.h"

#include <stdlib.h>

static struct read_call *create_call(struct sink *sink)
{
    struct read_call *call = memory_zeroed(1, sizeof(*call));
    call->sink = sink;
    list_append(&sink->readings, &call->link);
    return call;
}

void read_call_start_lookup(struct sink *sink, const struct sink_job *job)
{
    struct read_call *call = create_call(sink);
    call->lookup = *job;
    call->verdicts = arena_alloc(&call->arena, job->count, sizeof(*call->verdicts));
    sink_engine(sink)->read->look_up(call);
}

void sink_search(struct sink *sink, const struct search_job *job)
{
    struct read_call *call = create_call(sink);
    call->search = *job;
    sink_engine(sink)->read->search(call);
}

void read_call_post(struct read_call *call, const char *path, struct buffer *json,
                    http_done_fn *done)
{
    client_send(call->sink->client, &(struct client_request){.method = "POST",
                                                             .path = path,
                                                             .content_type = "application/json",
                                                             .body = json,
                                                             .done = done,
                                                             .context = call});
}

/* Reading is never a message's fault, unless the message's document is too large for a reply. */
struct verdict read_call_classify(struct read_call *call, const struct http_reply *reply)
{
    const struct engine_error failure = engine_error_read(reply, &call->arena);
    const int status = reply->status;
    if (status / 100 == 2)
        return (struct verdict){.kind = VERDICT_RETRY,
                                .error = TEXT("the engine's reply is incomplete")};
    return (struct verdict){.kind = reply->too_large || status == 413 ? VERDICT_TOO_LARGE
                                    : status == 429                   ? VERDICT_THROTTLED
                                    : status == 400 || status == 403  ? VERDICT_INDEX_DOWN
                                                                      : VERDICT_RETRY,
                            .error = engine_error_describe(&failure, &call->arena),
                            .retry_after = reply->retry_after};
}

void read_call_free(struct read_call *call)
{
    list_remove(&call->link);
    arena_free(&call->arena);
    free(call);
}

void read_call_report(struct read_call *call, size_t position, const struct stored *stored,
                      struct verdict failure)
{
    if (failure.kind != VERDICT_UNSET) {
        call->verdicts[position] = failure;
        return;
    }
    call->verdicts[position] = (struct verdict){.kind = VERDICT_STORED, .error = TEXT("")};
    call->lookup.on_found(call->lookup.operations[position], stored);
}

void read_call_end_lookup(struct read_call *call, struct verdict failure)
{
    const struct sink_job *job = &call->lookup;
    for (size_t i = 0; i < job->count; i++)
        if (call->verdicts[i].kind == VERDICT_UNSET)
            read_call_report(call, i, &(struct stored){0}, failure);
    job->done(job->context, job->token, call->verdicts);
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
    read_call_end_search(call, (struct verdict){.kind = VERDICT_UNFINISHED, .error = TEXT("")});
    return false;
}
