/* Decides when a queue has been drained. No I/O and no clock.
 *
 * The broker counts only ready messages, and its answer can overtake deliveries. So a queue is dry
 * after two answers of zero with no delivery since the first call. That is only a hint: it is
 * drained if its leader still counts none once the channel has closed, and given back all it had.
 */
#ifndef PIPELINE_DRAIN_H
#define PIPELINE_DRAIN_H

#include "broker/topology/topology.h"

/* A zeroed one is ready. */
struct drain {
    bool subscribed, asking, counting;
    uint32_t zeros;
    int64_t changed_at, ask_at;
    int64_t count_at;    /* Not before. */
    int64_t doubt_until; /* The broker may still take a lost channel for a consumer. */
};

enum drain_step {
    DRAIN_WAIT,
    DRAIN_ASK,   /* Call the leader, and report with drain_on_answer. */
    DRAIN_COUNT, /* Close the channel, count, and report with drain_on_counted. */
};

enum drain_result {
    DRAIN_DONE,
    DRAIN_NOT_YET,
    DRAIN_UNKNOWABLE,
};

void drain_on_subscribed(struct drain *drain, int64_t now);
void drain_on_unsubscribed(struct drain *drain);
/* The channel was lost. Its messages may be counted nowhere until `doubt_until`. */
void drain_on_lost(struct drain *drain, int64_t doubt_until);
void drain_on_delivery(struct drain *drain, bool redelivered, int64_t now);
/* Messages were nacked. */
void drain_on_return(struct drain *drain, int64_t now);
/* Of any call on this channel. */
void drain_on_answer(struct drain *drain, int64_t asked_at, bool empty, int64_t now);
enum drain_result drain_on_counted(struct drain *drain, const struct queue_state *state,
                                   int64_t now);

/* `idle` says that no message is held. */
enum drain_step drain_next(struct drain *drain, bool idle, int64_t now);
/* When to call that again without an event; or NEVER. */
int64_t drain_deadline(const struct drain *drain, bool idle);
/* The broker seems to have nothing more to deliver. */
bool drain_is_dry(const struct drain *drain);

#endif
