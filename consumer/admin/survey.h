/* What only the servers know: the depth of the queues, and the engine's backlog. Blocking calls. */
#ifndef ADMIN_SURVEY_H
#define ADMIN_SURVEY_H

#include "broker/topology.h"
#include "common/list.h"

struct queue_survey {
    struct queue_state live, dead;
};

/* One block, which its holder releases with free(). */
struct survey {
    struct list link; /* For its holder's use. */
    bool broker_answers, engine_answers;
    struct error broker_fault, engine_fault;
    int64_t task_backlog; /* -1 if there is no such thing, or it is unknown. */
    struct queue_survey queues[];
};

/* Connects `link` if need be, and leaves it open. The engine is asked only if one is set. */
struct survey *survey_take(const struct settings *settings, struct link *link);

#endif
