/* A search engine: operations go in, and a verdict on each comes back. It never retries. */
#ifndef ENGINE_SINK_H
#define ENGINE_SINK_H

#include "common/base/arena.h"
#include "common/net/http.h"
#include "common/os/log.h"
#include "engine/engine.h"
#include "model/operation.h"

/* The verdicts are good only during the call. */
typedef void sink_done_fn(void *context, void *token, const struct verdict *verdicts);

/* The operations must stay good until `done`, which is called once, from the loop. */
struct sink_job {
    const struct operation *const *operations;
    size_t count; /* 0 only asks whether the engine answers, and gets one verdict. */
    bool alone;   /* One operation, sent again by itself: a fault in the request is its own. */
    bool probe;   /* One operation: the harmless delete, or a write that is already stored. */
    sink_done_fn *done;
    void *context, *token;
    struct http_guard guard; /* Optional. A write that it stops gets VERDICT_UNSENT. */
    /* Optional: whether a query may take a further step. */
    bool (*has_time)(void *context, void *token);
    struct strings aliases; /* Optional: names that a write must not make an index of. */
};

/* A delete ignores a job's `aliases`, and a pipeline may name another index. */
static inline bool sink_can_require_alias(const struct operation *operation)
{
    return operation->kind != OPERATION_DELETE && operation->pipeline.size == 0;
}

/* `shared` is as for http_create. `settings` and `log` must outlive it. NULL if a setting cannot be
 * used. */
struct sink *sink_create(struct event_base *loop, const struct http *shared,
                         const struct sink_settings *settings, const struct log *log,
                         struct error *error);
const struct engine *sink_engine(const struct sink *sink);
/* Unless the engine `mixes_operations`, a job must keep to one kind of them and one index. */
void sink_start(struct sink *sink, const struct sink_job *job);
/* Makes room for the job's request at once. A large buffer that grows is copied. */
void sink_job_reserve(const struct sink_job *job, struct buffer *body);
/* Abandons unfinished jobs, without calling back. */
void sink_destroy(struct sink *sink);

#endif
