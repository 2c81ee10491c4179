/* The payloads, and the replies about tasks. No I/O. */
#ifndef ENGINE_MEILISEARCH_TASKS_H
#define ENGINE_MEILISEARCH_TASKS_H

#include "engine/reply.h"

struct task {
    int64_t uid;
    struct text enqueued_at; /* Tells the task from a later task that is given the same uid. */
};

struct task_news {
    enum task_state {
        TASK_RUNNING,
        TASK_UNSEEN,    /* The poll failed. */
        TASK_SUCCEEDED, /* This state and those below are final. */
        TASK_FAILED,
        TASK_LOST, /* Cancelled, gone, or not passed on to every shard. */
    } state;
    struct task task; /* Set by the poller. */
    struct engine_error failure;
    int64_t deleted; /* By a task that succeeded; INT64_MAX if the reply does not say. */
    struct text started_at, finished_at; /* Of a task that succeeded. */
};

/* One JSON line, with the operation's id in `primary_key`. */
void tasks_encode_document(const struct operation *operation, const char *primary_key,
                           struct buffer *body);
/* An array of their ids. */
void tasks_encode_ids(const struct operation *const *operations, size_t count, struct buffer *body);

/* False unless the reply says that a task was enqueued. The task's text lives in `arena`. */
bool tasks_read_receipt(const struct engine_reply *reply, struct task *task, struct arena *arena);
/* The news lives as long as the reply. Each of its texts has a NUL after it. */
struct task_news tasks_read_news(const struct task *task, const struct engine_reply *reply);

/* Meilisearch runs the waiting tasks of an index together. If there are additions among them and
 * none adds a document, 1.5 skips the deletes too, and still says that they succeeded.
 * `additions` is a list of tasks, and those that ran together have one `started_at`. */
bool tasks_may_have_skipped(const struct member *additions, struct text started_at);

/* One verdict stands for the whole job: for a reply that is no receipt, or a task that has ended.
 * The verdict's words are borrowed from that reply or news. */
struct verdict tasks_classify_reply(const struct sink_job *job, const struct engine_reply *reply);
struct verdict tasks_classify_end(const struct sink_job *job, const struct task_news *news);
/* The id of the document that an error is about; or empty. */
struct text tasks_find_named_id(struct text reason);

#endif
