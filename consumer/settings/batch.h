/* The sections `batch` and `failure`. */
#ifndef SETTINGS_BATCH_H
#define SETTINGS_BATCH_H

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

struct batch_settings {
    int64_t max_messages, max_bytes, max_wait, in_flight, max_memory;
};

struct failure_settings {
    enum requeue requeue;
    int64_t retry_for, max_backoff;
    enum index_down index_down;
    const char *dead_queue, *dead_exchange;
};

#endif
