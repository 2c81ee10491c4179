/* The sections `batch` and `failure`. */
#ifndef SETTINGS_BATCH_H
#define SETTINGS_BATCH_H

#include <stdbool.h>
#include <stdint.h>

enum requeue {
    REQUEUE_ONCE,
    REQUEUE_ALWAYS,
    REQUEUE_NEVER,
};

enum index_down {
    INDEX_DOWN_WAIT,
    INDEX_DOWN_PARK,
};

/* Where in_flight = "auto" begins. */
#define USUAL_IN_FLIGHT 2

struct batch_settings {
    int64_t max_messages, max_bytes, max_wait, in_flight, max_memory;
    bool adapts; /* in_flight is "auto", and `in_flight` has the upper bound. */
};

struct failure_settings {
    enum requeue requeue;
    int64_t retry_for, max_backoff;
    enum index_down index_down;
    const char *dead_queue, *dead_exchange;
};

#endif
