/* A consumer that stores nothing, seen from the event loop. It can own a lock, take a queue over,
 * watch the end of a stream, or read a copy of a queue. A zeroed one is closed. */
#ifndef RUNTIME_PASSIVE_CONSUMER_H
#define RUNTIME_PASSIVE_CONSUMER_H

#include "broker/consume/subscription.h"
#include "runtime/runtime.h"

struct passive_consumer {
    /* Optional, and set before opening. What it has read is acked. */
    void (*read)(struct passive_consumer *, const struct message *);
    const char *marker; /* Optional: a marker to ack, so that it does not stay in an idle queue. */

    struct event_base *loop;
    const char *queue;
    struct subscription *subscription;
    bool subscribed;
    bool lost; /* For good: it does not reconnect. */
    struct error fault;
    bool asking, heard; /* The queue's leader, by passive_consumer_confirm. */

    /* Of the first delivery, which stays unacked without `read`. */
    bool delivered;
    uint64_t tag;
    int64_t delivered_at;
    int64_t first_offset; /* In a stream; or -1. */
};

/* Turns the loop until the consumer has subscribed. Keep it at one address until
 * passive_consumer_close, which is due either way. */
bool passive_consumer_open(struct passive_consumer *consumer, const struct runtime *runtime,
                           const struct subscription_terms *terms, struct error *error);
/* Turns the loop until the queue's leader has answered a call. False once the consumer is lost. */
bool passive_consumer_confirm(struct passive_consumer *consumer);
/* With a prefetch of 1: nacks the delivery, so that the next one counts as the first. */
void passive_consumer_return(struct passive_consumer *consumer);
/* The unacked messages go back to the queue, in order. */
void passive_consumer_close(struct passive_consumer *consumer);

#endif
