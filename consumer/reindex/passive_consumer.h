/* A consumer that stores nothing, seen from the event loop. It can own a lock, take a queue over,
 * watch the end of a stream, or read a copy of a queue. A zeroed one is closed. */
#ifndef REINDEX_PASSIVE_CONSUMER_H
#define REINDEX_PASSIVE_CONSUMER_H

#include "broker/consume/subscription.h"

struct message_reader {
    void (*read)(void *context, const struct message *message);
    void *context;
};

struct passive_consumer {
    struct queue_settings queue;
    struct message_reader reader; /* Set it before opening. Only what it has read is acked. */
    const char *marker; /* Optional. It acks this one, so as not to leave it in an idle queue. */
    struct subscription *subscription;
    bool subscribed;
    bool lost; /* For good: it does not reconnect. */
    struct error fault;
    bool delivered;
    uint64_t tag; /* Of the first delivery, which it holds. */
    int64_t delivered_at;
    bool asking, heard;   /* The leader, by passive_consumer_confirm. */
    int64_t first_offset; /* Of that, in a stream; or -1. */
};

/* Turns the loop until it has subscribed. It must not move until passive_consumer_close, which is
 * due either way. */
bool passive_consumer_open(struct passive_consumer *consumer, struct event_base *loop,
                           const struct settings *settings, const struct queue_settings *queue,
                           struct error *error);

/* Turns the loop until the queue's leader has answered a call. False once it is lost. */
bool passive_consumer_confirm(struct passive_consumer *consumer, struct event_base *loop);
/* With a prefetch of 1: nacks the delivery, and awaits the next. */
void passive_consumer_return(struct passive_consumer *consumer);

/* What it was given goes back to the queue, in order. */
void passive_consumer_close(struct passive_consumer *consumer);

/* A stuck thread may still use any memory, but every step of a rebuild can be run again. */
_Noreturn void passive_consumer_exit_stuck(void);

#define CLOSING_TIME (10 * SECOND)

#endif
