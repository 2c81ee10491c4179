/* Reading beside a sink's writes: documents by their ids, and ids by a query. Nothing is retried,
 * and no callback comes before the function that starts the job has returned. */
#ifndef ENGINE_READ_H
#define ENGINE_READ_H

#include "engine/write.h"

#define TOMBSTONE_EXPIRY "expires_at"

struct stored {
    struct verdict failure; /* VERDICT_UNSET if it could be looked up. */
    struct revision revision;
    struct text document;
};

/* `keys` must stay good until `done`. Unless the engine `mixes_operations`, they keep to one index.
 */
struct lookup_job {
    const struct operation *const *keys;
    size_t count;
    bool bare; /* Only whether they exist is wanted. */
    /* Once for each key. `stored` is good during the call. */
    void (*on_found)(void *context, size_t position, const struct stored *stored);
    void (*done)(void *context);
    void *context;
};

struct match {
    struct text index, id, routing;
    int64_t version; /* Of a tombstone, if the engine `has_versions`. */
    bool id_is_number;
};

/* It finds all that the operation's query matches, however lately that was written. */
struct search_job {
    const struct operation *operation;
    void (*on_match)(void *context, const struct match *match);
    bool (*goes_on)(void *context); /* If not, it ends with VERDICT_UNFINISHED. */
    /* VERDICT_STORED, if none was left out. */
    void (*done)(void *context, const struct verdict *verdict);
    void *context;
};

void sink_look_up(struct sink *sink, const struct lookup_job *job);
void sink_search(struct sink *sink, const struct search_job *job);

/* The rest is for the engines' files. */

struct read_call {
    struct list link;
    struct sink *sink;
    struct lookup_job lookup; /* One of the two is zeroed. */
    struct search_job search;
    struct arena arena; /* Lives as long as the call. */
    void *state;        /* The engine's, in that arena. */
};

/* Each leads to one call that ends it. */
struct read_calls {
    void (*look_up)(struct read_call *call);
    void (*search)(struct read_call *call);
};

/* Takes the contents of `json`. `done` gets the call. */
void read_call_post(struct read_call *call, const char *path, struct buffer *json,
                    http_done_fn *done);
/* For a reply that is not the one asked for. Its words live in the call's arena. */
struct verdict read_call_classify(struct read_call *call, const struct http_reply *reply);
/* Reports the keys from `position` on as absent, or with that failure, and frees the call. */
void read_call_end_lookup(struct read_call *call, size_t position, struct verdict failure);
/* Frees the call. */
void read_call_end_search(struct read_call *call, struct verdict verdict);
/* Ends the search, unless it is to go on. */
bool read_call_goes_on(struct read_call *call);
void read_call_free(struct read_call *call);

#endif
