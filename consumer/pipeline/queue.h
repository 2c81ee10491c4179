/* The input that is a queue of the broker. queue_events.c hears from the broker, and
 * queue_actions.c speaks to it. Nothing else includes this. */
#ifndef PIPELINE_QUEUE_H
#define PIPELINE_QUEUE_H

#include <assert.h>

#include "broker/consume/subscription.h"
#include "broker/publish/parker.h"
#include "pipeline/backlog.h"
#include "pipeline/drain.h"
#include "pipeline/parts.h"

struct queue_pipeline {
    struct pipeline pipeline;
    struct queue_input input;
    struct subscription *subscription;
    struct parker *parker;
    struct arena arena; /* Owns the name of a target's dead-letter queue. */
    struct backlog backlog;
    struct drain drain;
    bool overflowed; /* There was no room for a delivery, so this channel takes no more. */
    int64_t delivered_at;

    /* In a stream. */
    int64_t last_offset;    /* Of the last message taken. */
    int64_t settled_offset; /* What `last_offset` was when all was last settled. */
    int64_t end_offset;     /* INT64_MAX unless it is given. */

    /* The input ends with the later of these two. Once one has come, `last_marker` is the other. */
    const char *one_marker, *other_marker, *last_marker;
};

extern const struct input_calls queue_calls;

static inline struct queue_pipeline *queue_of(struct pipeline *pipeline)
{
    assert(pipeline->input == &queue_calls);
    return (struct queue_pipeline *)pipeline;
}

/* Takes a delivery into the window, or into the backlog. */
void queue_take(struct queue_pipeline *queue, struct message *message, int64_t now, int64_t wall);
/* The channel has ended, and its unacked messages go back. The caller tells the window how. */
void queue_forget_channel(struct queue_pipeline *queue);
/* The same for a channel that broke. This tells the window too. */
void queue_lose_channel(struct queue_pipeline *queue, const char *error, int64_t now);

#endif
