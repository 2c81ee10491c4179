/* The live queues, from which `run` feeds the runtime's index, and the catch-up queue into which
 * the broker copies the messages of each. */
#ifndef LIVE_LIVE_H
#define LIVE_LIVE_H

#include "runtime/runtime.h"

/* It owns nothing, and is passed by value. */
struct live {
    struct runtime *runtime;
    struct strings names; /* As the settings write them, so one name stands for all its shards. */
    const char *id;       /* Ends the names of the catch-up queues. */
    bool is_watched;      /* Each of those was given a witness (see topology.h), as by live_copy. */
};

/* Fails if there is no live queue, or if one cannot be copied. The names are the runtime's. */
bool live_find(struct runtime *runtime, struct strings *names, struct error *error);
/* NULL if the settings lack that live queue. */
const struct queue_settings *live_settings(const struct runtime *runtime, const char *name,
                                           struct error *error);

const char *live_catchup_name(struct live live, const char *name);
/* For consuming the catch-up queue of that live queue. */
struct subscription_terms live_copy_terms(struct live live, const struct queue_settings *queue);
/* From now on, the broker copies every change, into queues with those further arguments. */
bool live_copy(struct live live, struct pairs arguments, struct error *error);
/* An exchange that is deleted takes the bindings of its catch-up queues along. `name` is a live
 * queue whose copying has ended in that way, or NULL. */
bool live_find_unbound(struct live live, const char **name, struct error *error);
/* Fails if there is one, with that advice. */
bool live_check_bound(struct live live, const char *advice, struct error *error);
/* Deletes the catch-up queues; with `keep_parked`, not a dead-letter queue that has messages. */
bool live_stop_copying(struct live live, bool keep_parked, struct error *error);

/* What a queue of that type is, once it is declared with a single active consumer. */
static inline enum queue_kind live_kind_of(enum queue_type type)
{
    return type == QUEUE_QUORUM ? KIND_SINGLE_ACTIVE_QUORUM : KIND_CLASSIC;
}

#endif
