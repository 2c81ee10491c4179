/* What the files of the pipeline share. Nothing outside pipeline/ includes this. */
#ifndef PIPELINE_PARTS_H
#define PIPELINE_PARTS_H

#include "common/os/clock.h"
#include "mapping/mapper.h"
#include "pipeline/pipeline.h"

/* How a pipeline reaches its input: queue.c or feed.c. */
struct input_kind {
    const char *noun; /* For the log, as in queue=products. */
    size_t size;      /* Of the input's struct, whose first member is the pipeline. */
    /* Does all that the window asks. Returns when the input needs another turn; or NEVER. */
    int64_t (*act)(struct pipeline *pipeline, int64_t now);

    /* The rest are optional. */
    void (*look)(const struct pipeline *pipeline, struct pipeline_view *view);
    void (*quit)(struct pipeline *pipeline);
    bool (*destroy)(struct pipeline *pipeline, int64_t deadline);
};

struct pipeline {
    struct pipeline_setup setup;
    const struct input_kind *input;
    struct stats stats;
    struct mapper *mapper;
    struct window *window;
    struct stages *stages;
    struct journal_author *author; /* NULL without a journal. */
    struct journal_watcher watcher;
    int64_t as_of; /* The date for what has none: see intake_map. */
    struct event *timer;
    struct write_guard lease; /* Whether a write may go now. The input sets it. */
    int64_t delivered_at;     /* As in the view; 0 until the pipeline has started. */
    bool sealed;              /* The input has come to its end, and gives nothing more. */
    bool stopping;
    struct error failure; /* Empty unless the pipeline has stopped itself, for this reason. */
};

static inline bool pipeline_has_target(const struct pipeline *pipeline)
{
    return pipeline->setup.target.into != NULL;
}

/* pipeline.c. The input's own members are zeroed. `options` has only what depends on the input. */
struct pipeline *pipeline_create(struct event_base *loop, const struct pipeline_setup *setup,
                                 const struct input_kind *input, const char *name,
                                 struct window_options options, struct error *error);
void pipeline_advance_soon(struct pipeline *pipeline);

/* intake.c: from a message into the window. `wall` is `now` on the wall clock. */
/* `time` is when the change was made, on the wall clock; or NEVER. */
void intake_date(struct message *message, int64_t time, int64_t now, int64_t wall);
/* Dates the message too. If it has no date and no version, it gets `as_of`, unless that is 0. The
 * caller owns the plan, which is aimed at the target. */
struct plan *intake_map(struct pipeline *pipeline, struct message *message, int64_t now,
                        int64_t wall);
void intake_aim(const struct pipeline *pipeline, struct plan *plan);
/* Takes both. */
void intake_admit(struct pipeline *pipeline, struct message *message, struct plan *plan,
                  int64_t now);

/* actions.c: doing what the window asks. Every event ends in actions_advance. */
void actions_advance(struct pipeline *pipeline);
/* Does an action that needs no broker. A message to be parked stays where it was read, and is only
 * logged and counted. */
void actions_perform(struct pipeline *pipeline, const struct action *action, int64_t now);

#endif
