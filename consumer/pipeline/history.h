/* What a process remembers of each queue that it has consumed, from one reload to the next. */
#ifndef PIPELINE_HISTORY_H
#define PIPELINE_HISTORY_H

#include "broker/consume/consumer.h"

struct queue_history {
    struct queue_history *next;
    const char *name;
    int64_t prefetch;
    struct last_channel last_channel;
};

/* A zeroed history is empty. */
struct history {
    struct queue_history *queues;
    struct arena arena; /* Owns `queues`. */
};

/* Raises the queue's prefetch to the highest that it has had, since a lower one could reorder the
 * messages that went back. The result lasts as long as `history`. */
struct queue_history *history_resume(struct history *history, struct queue_settings *queue,
                                     const struct log *log);

#endif
