/* How an engine writes a sink's jobs. */
#ifndef ENGINE_WRITE_H
#define ENGINE_WRITE_H

#include "common/base/list.h"
#include "engine/classify.h"
#include "engine/client.h"

struct sink {
    const struct write_calls *calls;
    const struct sink_settings *settings;
    const struct log *log;
    struct event_base *loop;
    struct client *client;
    struct list in_progress, readings, creations;
    bool is_older; /* The engine has refused the newest form of a lookup. */
    void *state;   /* The engine's; NULL at first. */
};

/* A write in progress. The sink owns it. */
struct write_call {
    struct list link;
    struct sink *sink;
    struct sink_job job;
    struct verdict *verdicts;
    struct arena arena; /* Lives as long as the call. */
    http_done_fn *on_written;
    int64_t retry_after; /* Of the reply that ended the call. */
    void *state;         /* The engine's; NULL at first. */
};

struct write_calls {
    const char *ping_path;
    /* Optional: whether an error in reply to a ping still shows that the engine is there. */
    bool (*is_answer)(const struct engine_error *failure);
    /* Leads to one write_call_finish. */
    void (*start)(struct write_call *call);
    /* These get a `state` that is not NULL. A call may have been abandoned. */
    void (*free_call_state)(void *state);
    void (*free_sink_state)(void *state);
};

static inline const struct engine *sink_engine(const struct sink *sink)
{
    return engine_of(sink->settings->engine);
}

/* Sends the request that changes the index. `done` gets the call and the reply, unless the job's
 * guard stops the request, which finishes the call. */
void write_call_send(struct write_call *call, struct client_request request);
/* Reports `verdicts`, and frees the call. */
void write_call_finish(struct write_call *call);
/* The same, with one verdict for all. */
void write_call_finish_as(struct write_call *call, struct verdict verdict);

#endif
