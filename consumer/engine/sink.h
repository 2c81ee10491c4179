/* A search engine: operations go in, and a verdict on each comes back. A sink never retries. */
#ifndef ENGINE_SINK_H
#define ENGINE_SINK_H

#include "common/base/arena.h"
#include "common/net/http.h"
#include "common/os/log.h"
#include "engine/engine.h"
#include "engine/job.h"

/* `shared` is as for http_create. `settings` and `log` must outlive the sink. NULL if a setting
 * cannot be used. */
struct sink *sink_create(struct event_base *loop, const struct http *shared,
                         const struct sink_settings *settings, const struct log *log,
                         struct error *error);
/* Unless the engine `mixes_operations`, a job must keep to one index, and a write to one kind of
 * operation. */
void sink_start(struct sink *sink, const struct sink_job *job);
void sink_search(struct sink *sink, const struct search_job *job);
void sink_ensure_index(struct sink *sink, const struct index_job *job);
/* Makes room for the job's request at once, since a large buffer that grows is copied. */
void sink_job_reserve(const struct sink_job *job, struct buffer *body);
/* Abandons unfinished jobs, without calling back. */
void sink_destroy(struct sink *sink);

#endif
