/* What sink.c and the engines' files share. */
#ifndef ENGINE_SINK_CALL_H
#define ENGINE_SINK_CALL_H

#include "common/base/list.h"
#include "engine/client.h"
#include "engine/sink.h"

/* A job in progress. */
struct call {
    struct list link;
    struct sink *sink;
    struct sink_job job;
    struct verdict *verdicts;
    struct arena arena; /* Lives as long as the call. */
    struct event *timer;
    http_done_fn *on_written;
    void *state; /* The backend's. */
};

struct backend {
    bool uniform_jobs;
    const char *greeting_path;
    bool greeting_may_be_forbidden;
    /* Leads to one call_finish. */
    void (*write)(struct call *call);
};

struct known_key {
    char *index, *primary_key;
};

struct sink {
    const struct backend *backend;
    const struct sink_settings *settings;
    const struct log *log;
    struct event_base *loop;
    struct client *client;
    struct list calls;
    struct known_key keys[64]; /* Meilisearch's indexes, by hash; a collision evicts. */
};

extern const struct backend elasticsearch_backend;
extern const struct backend meilisearch_backend;

/* Sends the request that changes the index. `done` gets the call and the reply, unless the job's
 * guard stops it: that finishes the call. */
void call_write(struct call *call, struct client_request request);
/* Reports `verdicts`, and frees the call. */
void call_finish(struct call *call);
/* The same, with one verdict for all. */
void call_finish_as(struct call *call, struct verdict verdict);

#endif
