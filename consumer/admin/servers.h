/* What only the servers know: the depth of the queues, and the engine's backlog. Blocking calls. */
#ifndef ADMIN_SERVERS_H
#define ADMIN_SERVERS_H

#include "broker/topology/topology.h"
#include "common/base/list.h"

struct queue_counts {
    struct queue_state live, dead;
};

/* One block, which its owner releases with free(). */
struct server_state {
    struct list link; /* For its owner's use. */
    bool broker_answers, engine_answers;
    struct error broker_fault, engine_fault;
    struct error count_fault; /* Why a count is missing, though the user may see it; or empty. */
    int64_t task_backlog;     /* -1 if there is no such thing, or it is unknown. */
    struct queue_counts queues[];
};

/* Kept between polls, with any credentials that were fetched. */
struct server_links {
    struct link broker;
    struct sync_client *engine; /* NULL at first. */
};

/* Connects if need be, and leaves `links` open. The engine is asked only if one is set. Only a
 * `thorough` poll waits for the leader of a queue that shows neither message nor consumer. */
struct server_state *servers_poll(const struct settings *settings, struct server_links *links,
                                  bool thorough);
void servers_close(struct server_links *links);

/* -1 if the depth is unknown. */
static inline int64_t servers_depth(const struct queue_state *state)
{
    return state->counted ? (int64_t)state->ready : -1;
}

#endif
