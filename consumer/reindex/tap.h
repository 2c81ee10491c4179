/* A consumer that never acks, seen from the event loop. It can own a lock, take a queue over, or
 * watch the end of a stream. A zeroed tap is closed. */
#ifndef REINDEX_TAP_H
#define REINDEX_TAP_H

#include "broker/consume/subscription.h"

struct tap {
    struct queue_settings queue;
    struct subscription *subscription;
    bool subscribed;
    bool lost; /* For good: it does not reconnect. */
    struct error fault;
    bool delivered;
    uint64_t tag; /* Of the first delivery, which it holds. */
    int64_t delivered_at;
    bool asking, heard;   /* The leader, by tap_confirm. */
    int64_t first_offset; /* Of that, in a stream; or -1. */
};

/* Turns the loop until it has subscribed. It must not move until tap_close, which is due either
 * way. */
bool tap_open(struct tap *tap, struct event_base *loop, const struct settings *settings,
              const struct queue_settings *queue, struct error *error);

/* Turns the loop until the queue's leader has answered a call. False once the tap is lost. */
bool tap_confirm(struct tap *tap, struct event_base *loop);
/* With a prefetch of 1: nacks the delivery, and awaits the next. */
void tap_return(struct tap *tap);

/* What it was given goes back to the queue, in order. */
void tap_close(struct tap *tap);

/* A stuck thread may still use any memory, but every step of a rebuild can be run again. */
_Noreturn void tap_exit_stuck(void);

#define CLOSING_TIME (10 * SECOND)

#endif
