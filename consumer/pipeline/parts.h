/* What the files of the pipeline share. Nothing outside it includes this. */
#ifndef PIPELINE_PARTS_H
#define PIPELINE_PARTS_H

#include "broker/consume/subscription.h"
#include "broker/publish/parker.h"
#include "common/os/clock.h"
#include "fetch/fetcher.h"
#include "lookup/matcher.h"
#include "lookup/sweeper.h"
#include "pipeline/backlog.h"
#include "pipeline/drain.h"
#include "pipeline/pipeline.h"

struct pipeline {
    struct pipeline_options options;
    struct stats stats;
    struct subscription *subscription; /* NULL if it is fed. */
    struct backlog backlog;
    struct mapper *mapper;
    struct window *window;
    struct fetcher *fetcher;
    struct diverter *diverter; /* NULL without a diversion. */
    struct matcher *matcher;
    struct resolver *resolver;
    struct sweeper *sweeper; /* NULL unless it keeps tombstones. */
    struct sink *sink;
    struct parker *parker;
    struct drain drain;
    struct event *timer, *nudge;
    int64_t delivered_at;
    int64_t last_offset,
        settled_offset;       /* In a stream: the last taken, and that when all was settled. */
    int64_t end_offset;       /* INT64_MAX unless it is given. */
    bool sealed;              /* The marker or the end has come on this channel. */
    bool overflowed;          /* There was no room for a delivery, so this channel takes no more. */
    const char *first_marker; /* Of the two, the one that has come; or NULL. */
    bool stopping;
    struct error failure; /* Empty unless it has stopped itself for that. */
};

/* events.c */
struct subscription_listener events_listener(struct pipeline *pipeline);

/* intake.c: from a delivery into the window. */
void intake_begin(struct pipeline *pipeline, uint32_t delivery_limit, int64_t now);
/* Takes the message. */
void intake_take(struct pipeline *pipeline, struct message *message, int64_t now, int64_t wall);
void intake_from_backlog(struct pipeline *pipeline, int64_t now);
void intake_stop(struct pipeline *pipeline, int64_t deadline);
void intake_lose_channel(struct pipeline *pipeline, const char *error, int64_t now);
void intake_forget_channel(struct pipeline *pipeline);
/* The same, and tells the window, which holds nothing. */
void intake_forget_empty_channel(struct pipeline *pipeline);
/* Once all that there was room for is settled, closes the channel, so that the rest come again.
 * Returns whether it did. */
bool intake_recover(struct pipeline *pipeline);

/* actions.c: doing what the window asks. Every event ends here. */
void actions_advance(struct pipeline *pipeline);
void actions_on_parked(void *pipeline, struct parking *parking, const char *error);

static inline size_t pipeline_held(const struct pipeline *pipeline)
{
    return window_size(pipeline->window) + pipeline->backlog.count;
}

#endif
