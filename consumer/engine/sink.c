#include "engine/sink.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/call.h"

struct sink *sink_create(struct event_base *loop, const struct http *shared,
                         const struct sink_settings *settings, const struct log *log,
                         struct error *error)
{
    struct client *client = client_create(loop, shared, settings, error);
    if (client == NULL)
        return NULL;
    struct sink *sink = memory_alloc(sizeof(*sink));
    *sink = (struct sink){
        .engine = engine_of(settings->engine)->jobs,
        .settings = settings,
        .log = log,
        .client = client,
    };
    list_init(&sink->calls);
    return sink;
}

static struct call *open_call(struct sink *sink, struct call wanted)
{
    struct call *call = memory_alloc(sizeof(*call));
    *call = wanted;
    call->sink = sink;
    list_append(&sink->calls, &call->link);
    return call;
}

static void on_pinged(struct call *call, const struct engine_reply *reply)
{
    const struct job_calls *engine = call->sink->engine;
    const bool answers = reply->ok || reply->status == 404 ||
                         (engine->is_answer != NULL && engine->is_answer(&reply->failure));
    call_end_as(call, (struct verdict){.kind = answers ? VERDICT_STORED : VERDICT_RETRY,
                                       .error = reply->failure.words});
}

void sink_start(struct sink *sink, const struct sink_job *job)
{
    struct call *call = open_call(sink, (struct call){.job = *job});
    call->verdicts = arena_alloc(&call->arena, job->count + 1, sizeof(*call->verdicts));
    assert(job->count > 0 || job->on_found == NULL);
    if (job->fingerprint_field != NULL)
        sink->engine->look_up_fingerprints(call);
    else if (job->on_found != NULL)
        sink->engine->look_up(call);
    else if (job->count > 0)
        sink->engine->write(call);
    else
        call_send(call, request_make("GET", sink->engine->ping_path), on_pinged);
}

void sink_search(struct sink *sink, const struct search_job *job)
{
    assert(job->operation->query != NULL);
    struct call *call = open_call(sink, (struct call){.search = *job});
    if (job->on_name != NULL)
        sink->engine->list_names(call);
    else
        sink->engine->search(call);
}

void sink_ensure_index(struct sink *sink, const struct index_job *job)
{
    sink->engine->create(open_call(sink, (struct call){.creation = *job}));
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
    for (struct list *link; (link = list_take(&sink->calls)) != NULL;)
        call_free(CONTAINER_OF(link, struct call, link));
    if (sink->state != NULL)
        sink->engine->free_state(sink->state);
    free(sink);
}
