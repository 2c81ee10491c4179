/* The formats of Meilisearch: its payloads, and its replies about tasks. No I/O. */
#ifndef ENGINE_MEILISEARCH_TASKS_H
#define ENGINE_MEILISEARCH_TASKS_H

#include "engine/sink.h"

struct task {
    int64_t uid;
    struct text enqueued_at; /* Tells it from a later task that is given the same uid. */
};

enum task_news {
    TASK_RUNNING,
    TASK_UNKNOWN, /* The poll failed; the verdict's error says how. */
    TASK_ENDED,
};

/* One JSON line, with the operation's id in `primary_key`. */
void tasks_encode_document(const struct operation *operation, const char *primary_key,
                           struct buffer *body);
void tasks_encode_ids(const struct sink_job *job, struct buffer *body);

/* In these, one verdict stands for the whole job, and texts live in `arena`. */
/* True, with the task, if the write was enqueued. */
bool tasks_read_receipt(const struct sink_job *job, const struct http_reply *reply,
                        struct task *task, struct verdict *verdict, struct arena *arena);
enum task_news tasks_read_poll(const struct sink_job *job, const struct task *task,
                               const struct http_reply *reply, struct verdict *verdict,
                               struct arena *arena);

#endif
