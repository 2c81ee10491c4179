/* How many requests to have in flight, for batch.in_flight = "auto". */
#ifndef BATCH_CONCURRENCY_H
#define BATCH_CONCURRENCY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct concurrency {
    size_t limit, most;

    /* A round is as many replies as the limit. */
    size_t replies, operations;
    int64_t time;
    bool reached;    /* One of the round's requests took the last place. */
    double base;     /* The time for an operation, when no request waits at the engine. */
    size_t base_age; /* In rounds. */

    size_t refused_at;      /* The engine answered 429 to that many at a time; or 0. */
    size_t since, patience; /* Replies since that 429, and how many must come before a new try. */
};

struct concurrency concurrency_start(size_t most);
/* `among` is how many were in flight once the answered request was sent, itself included. */
void concurrency_on_reply(struct concurrency *concurrency, size_t among, size_t operations,
                          int64_t time);
void concurrency_on_throttled(struct concurrency *concurrency, size_t among);

#endif
