#include "engine/read.h"

#include <stdlib.h>

#include "engine/declared.h"

struct sink *sink_create(struct event_base *loop, const struct http *shared,
                         const struct sink_settings *settings, const struct log *log,
                         struct error *error)
{
    struct client *client = client_create(loop, shared, settings, error);
    if (client == NULL)
        return NULL;
    struct sink *sink = memory_alloc(sizeof(*sink));
    *sink = (struct sink){
        .calls = engine_of(settings->engine)->write,
        .settings = settings,
        .log = log,
        .loop = loop,
        .client = client,
    };
    list_init(&sink->in_progress);
    list_init(&sink->readings);
    list_init(&sink->creations);
    return sink;
}

static void free_call(struct write_call *call)
{
    list_remove(&call->link);
    if (call->state != NULL)
        call->sink->calls->free_call_state(call->state);
    arena_free(&call->arena);
    free(call);
}

void write_call_finish(struct write_call *call)
{
    call->verdicts[0].retry_after = call->retry_after;
    call->job.done(call->job.context, call->job.token, call->verdicts);
    free_call(call);
}

void write_call_finish_as(struct write_call *call, struct verdict verdict)
{
    for (size_t i = 0; i < LARGER(call->job.count, 1); i++)
        call->verdicts[i] = verdict;
    write_call_finish(call);
}

static void on_written(void *context, const struct http_reply *reply)
{
    struct write_call *call = context;
    call->retry_after = reply->retry_after;
    if (reply->withheld)
        write_call_finish_as(
            call, (struct verdict){.kind = VERDICT_UNSENT, .error = TEXT("the lease ran out")});
    else
        call->on_written(call, reply);
}

void write_call_send(struct write_call *call, struct client_request request)
{
    call->on_written = request.done;
    request.done = on_written;
    request.context = call;
    request.guard =
        (struct http_guard){.allows = call->job.guard.allows, .context = call->job.guard.context};
    client_send(call->sink->client, &request);
}

static void on_pinged(void *context, const struct http_reply *reply)
{
    struct write_call *call = context;
    const struct write_calls *calls = call->sink->calls;
    const struct engine_error failure = engine_error_read(reply, &call->arena);
    call->retry_after = reply->retry_after;
    const bool answers = reply->status / 100 == 2 || reply->status == 404 ||
                         (calls->is_answer != NULL && calls->is_answer(&failure));
    write_call_finish_as(call,
                         (struct verdict){.kind = answers ? VERDICT_STORED : VERDICT_RETRY,
                                          .error = engine_error_describe(&failure, &call->arena)});
}

void sink_start(struct sink *sink, const struct sink_job *job)
{
    if (job->on_found != NULL) {
        read_call_start_lookup(sink, job);
        return;
    }
    struct write_call *call = memory_alloc(sizeof(*call));
    *call = (struct write_call){.sink = sink, .job = *job};
    call->verdicts = arena_alloc(&call->arena, job->count + 1, sizeof(*call->verdicts));
    list_append(&sink->in_progress, &call->link);
    if (job->count > 0)
        sink->calls->start(call);
    else
        client_get(sink->client, sink->calls->ping_path, on_pinged, call);
}

void sink_job_reserve(const struct sink_job *job, struct buffer *body)
{
    size_t size = 0;
    for (size_t i = 0; i < job->count; i++)
        size += operation_bytes(job->operations[i]);
    buffer_reserve(body, size);
}

void sink_destroy(struct sink *sink)
{
    client_destroy(sink->client);
    for (struct list *link; (link = list_take(&sink->in_progress)) != NULL;)
        free_call(CONTAINER_OF(link, struct write_call, link));
    for (struct list *link; (link = list_take(&sink->readings)) != NULL;)
        read_call_free(CONTAINER_OF(link, struct read_call, link));
    for (struct list *link; (link = list_take(&sink->creations)) != NULL;)
        creation_free(CONTAINER_OF(link, struct creation, link));
    if (sink->state != NULL)
        sink->calls->free_sink_state(sink->state);
    free(sink);
}
