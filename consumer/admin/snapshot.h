/* The state of the process at one moment, and the forms in which it is shown. No I/O. */
#ifndef ADMIN_SNAPSHOT_H
#define ADMIN_SNAPSHOT_H

#include "admin/servers.h"
#include "pipeline/pipeline.h"

struct snapshot {
    const struct pipeline_view *views;
    size_t count;
    const struct server_state *servers; /* NULL until one is taken. */
    bool stopping;
    int64_t now;
    struct pipeline *const *pipelines; /* Of those views. */
};

/* health.c. Each fault is NULL while all is well. */
const char *health_broker_fault(const struct pipeline_view *view);
const char *health_engine_fault(const struct snapshot *snapshot, const struct pipeline_view *view);
/* Appends a line for each reason why not. */
bool health_is_ready(const struct snapshot *snapshot, struct buffer *reasons);
void health_write_status(const struct snapshot *snapshot, struct buffer *out);

/* metrics.c: in Prometheus's text format. */
void metrics_write(const struct snapshot *snapshot, struct buffer *out);

/* -1 if it is unknown. */
static inline int64_t snapshot_lag(const struct snapshot *snapshot,
                                   const struct pipeline_view *view)
{
    return pipeline_measure_lag(snapshot->pipelines[view - snapshot->views], snapshot->now);
}

static inline int64_t snapshot_oldest_age(const struct snapshot *snapshot,
                                          const struct pipeline_view *view)
{
    return view->oldest_at < snapshot->now ? snapshot->now - view->oldest_at : 0;
}

#endif
