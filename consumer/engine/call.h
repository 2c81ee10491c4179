/* For the engines' files: a sink's job in progress, whatever its kind. An engine moves a call on by
 * sending a request and naming the step that gets the reply, until a step ends the call. */
#ifndef ENGINE_CALL_H
#define ENGINE_CALL_H

#include "common/base/list.h"
#include "engine/client.h"
#include "engine/sink.h"

struct sink {
    const struct job_calls *engine;
    const struct sink_settings *settings;
    const struct log *log;
    struct client *client;
    struct list calls;
    bool is_older;          /* The engine has refused the newest form of a lookup. */
    bool refuses_primaries; /* The engine lets no search choose the primary shards. */
    void *state;            /* The engine's own; NULL at first. */
};

struct call;
typedef void call_step_fn(struct call *call, const struct engine_reply *reply);

struct call {
    struct list link;
    struct sink *sink;
    union {
        struct sink_job job; /* A write or a lookup. */
        struct search_job search;
        struct index_job creation;
    };
    struct verdict *verdicts; /* Of `job`: one for each operation, unset at first. */
    call_step_fn *next_step;
    bool is_writing;     /* The request in flight was sent by call_send_guarded. */
    int64_t retry_after; /* Of the latest reply. */
    struct arena arena;  /* Lives as long as the call. */
    void *state;         /* The engine's own, in that arena. A call may be abandoned at any step. */
};

/* How an engine runs jobs. Each of these leads to one of the functions that end a call. */
struct job_calls {
    void (*write)(struct call *call);
    void (*look_up)(struct call *call);
    void (*look_up_fingerprints)(struct call *call); /* For a job with a `fingerprint_field`. */
    void (*search)(struct call *call);
    void (*list_names)(struct call *call); /* For a search with `on_name`. */
    /* Other processes may create the same index at once, and any of them may die at any step. */
    void (*create)(struct call *call);

    const char *ping_path;
    /* Optional: whether an error in reply to a ping still shows that the engine is there. */
    bool (*is_answer)(const struct engine_error *failure);
    /* Required of an engine that sets a sink's `state`. */
    void (*free_state)(void *state);
};

/* Takes the request. Only one at a time may be sent this way. */
void call_send(struct call *call, struct engine_request request, call_step_fn *next_step);
/* The same, for a write's request that changes the index. If the job's guard stops the request,
 * or it ends in doubt, the call ends without `next_step`. */
void call_send_guarded(struct call *call, struct engine_request request, call_step_fn *next_step);

/* The verdict on a lookup or search whose reply is not the one asked for. Its words live in the
 * call's arena. */
struct verdict call_classify_read(struct call *call, const struct engine_reply *reply);
/* Reports a key of a lookup, whether its document exists or not, and gives it its verdict. */
void call_report(struct call *call, size_t position, const struct stored *stored);

/* The rest end the call: they report to the job's owner, and free the call. */

/* For a write or a lookup, once each operation has its verdict. */
void call_end(struct call *call);
/* The same, with one verdict for all the operations that have none yet. */
void call_end_as(struct call *call, struct verdict verdict);
void call_end_search(struct call *call, struct verdict verdict);
/* The index exists, whether this call `made` it or not. */
void call_end_creation(struct call *call, bool made, bool is_alias);
/* For an index that is not declared. `sight` counts if the reply is ok or says that it is missing.
 */
void call_end_look(struct call *call, const struct engine_reply *reply, struct index_sight sight);
void call_fail_creation(struct call *call, enum verdict_kind kind, struct text words);
/* For a reply that is not the one asked for. */
void call_fail_creation_by(struct call *call, const struct engine_reply *reply);
/* Reports nothing. */
void call_free(struct call *call);

#endif
