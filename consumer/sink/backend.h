/* What sink.c and the engines' files share. */
#ifndef SINK_BACKEND_H
#define SINK_BACKEND_H

#include "common/list.h"
#include "sink/client.h"
#include "sink/sink.h"

/* A job in progress. */
struct call {
    struct list link;
    struct sink *sink;
    struct sink_job job;
    struct verdict *verdicts;
    struct arena arena; /* Lives as long as the call. */
    struct event *timer;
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

/* Reports `verdicts`, and frees the call. */
void call_finish(struct call *call);
/* The same, with one verdict for all. */
void call_finish_as(struct call *call, struct verdict verdict);

#endif
