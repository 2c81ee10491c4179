/* How an engine reads for a sink: documents by their ids, and ids by a query. */
#ifndef ENGINE_READ_H
#define ENGINE_READ_H

#include "engine/write.h"

/* A lookup or a search in progress. The sink owns it. */
struct read_call {
    struct list link;
    struct sink *sink;
    struct sink_job lookup; /* One of the two is zeroed. */
    struct search_job search;
    struct verdict *verdicts; /* Of the lookup. */
    struct arena arena;       /* Lives as long as the call. */
    void *state;              /* The engine's, in that arena. */
};

/* Each leads to one read_call_end_lookup or read_call_end_search. */
struct read_calls {
    void (*look_up)(struct read_call *call);
    void (*search)(struct read_call *call);
};

/* For sink_start. */
void read_call_start_lookup(struct sink *sink, const struct sink_job *job);
/* Takes the contents of `json`. `done` gets the call. */
void read_call_post(struct read_call *call, const char *path, struct buffer *json,
                    http_done_fn *done);
/* For a reply that is not the one asked for. The verdict's words live in the call's arena. */
struct verdict read_call_classify(struct read_call *call, const struct http_reply *reply);
/* Reports one key of the lookup: as `failure` says, or if that is unset, as `stored` does. */
void read_call_report(struct read_call *call, size_t position, const struct stored *stored,
                      struct verdict failure);
/* Reports the other keys as absent, or with `failure` if that is set, and frees the call. */
void read_call_end_lookup(struct read_call *call, struct verdict failure);
/* Frees the call. */
void read_call_end_search(struct read_call *call, struct verdict verdict);
/* Ends the search, unless its job wants it to go on. */
bool read_call_goes_on(struct read_call *call);
void read_call_free(struct read_call *call);

#endif
