#include "engine/sink_call.h"

#include <stdlib.h>

#include "engine/engine_error.h"

struct sink *sink_create(struct event_base *loop, const struct sink_settings *settings,
                         const struct log *log, struct error *error)
{
    struct client *client = client_create(loop, settings, error);
    if (client == NULL)
        return NULL;
    struct sink *sink = memory_alloc(sizeof(*sink));
    *sink = (struct sink){
        .backend =
            settings->engine == ENGINE_MEILISEARCH ? &meilisearch_backend : &elasticsearch_backend,
        .settings = settings,
        .log = log,
        .loop = loop,
        .client = client,
    };
    list_init(&sink->calls);
    return sink;
}

bool sink_needs_uniform_jobs(const struct sink *sink)
{
    return sink->backend->uniform_jobs;
}

static void free_call(struct call *call)
{
    list_remove(&call->link);
    if (call->timer != NULL)
        event_free(call->timer);
    arena_free(&call->arena);
    free(call);
}

void call_finish(struct call *call)
{
    call->job.done(call->job.context, call->job.token, call->verdicts);
    free_call(call);
}

void call_finish_as(struct call *call, struct verdict verdict)
{
    for (size_t i = 0; i < LARGER(call->job.count, 1); i++)
        call->verdicts[i] = verdict;
    call_finish(call);
}

static void on_written(void *context, const struct http_reply *reply)
{
    struct call *call = context;
    if (reply->withheld)
        call_finish_as(call, (struct verdict){VERDICT_UNSENT, TEXT("the lease ran out")});
    else
        call->on_written(call, reply);
}

void call_write(struct call *call, struct client_request request)
{
    call->on_written = request.done;
    request.done = on_written;
    request.context = call;
    request.guard = call->job.guard;
    client_send(call->sink->client, &request);
}

static void on_greeted(void *context, const struct http_reply *reply)
{
    struct call *call = context;
    const int status = reply->status;
    const bool answers = status / 100 == 2 || status == 404 ||
                         (status == 403 && call->sink->backend->greeting_may_be_forbidden);
    const struct complaint complaint = complaint_read(reply, &call->arena);
    call_finish_as(call, (struct verdict){answers ? VERDICT_STORED : VERDICT_RETRY,
                                          complaint_describe(&complaint, &call->arena)});
}

void sink_start(struct sink *sink, const struct sink_job *job)
{
    struct call *call = memory_alloc(sizeof(*call));
    *call = (struct call){.sink = sink, .job = *job};
    call->verdicts = arena_alloc(&call->arena, job->count + 1, sizeof(*call->verdicts));
    list_append(&sink->calls, &call->link);
    if (job->count > 0)
        sink->backend->write(call);
    else
        client_get(sink->client, sink->backend->greeting_path, on_greeted, call);
}

void sink_destroy(struct sink *sink)
{
    client_destroy(sink->client);
    for (struct list *link; (link = list_take(&sink->calls)) != NULL;)
        free_call(CONTAINER_OF(link, struct call, link));
    for (size_t i = 0; i < COUNT_OF(sink->keys); i++) {
        free(sink->keys[i].index);
        free(sink->keys[i].primary_key);
    }
    free(sink);
}
