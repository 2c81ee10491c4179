/* Deliveries that the window has no room for yet, in order. They wait in a temporary file. */
#ifndef PIPELINE_BACKLOG_H
#define PIPELINE_BACKLOG_H

#include "common/base/buffer.h"
#include "common/os/log.h"
#include "common/os/spool.h"
#include "model/message.h"

struct backlog {
    const struct log *log;
    struct spool spool;
    struct list overflow; /* Messages in memory, all newer than those in the spool. */
    size_t count;
    int64_t warn_at;
    struct buffer times; /* Each `changed_at` that no later message undercuts, rising. */
    size_t times_taken;  /* Bytes at the front of `times` whose messages have left. */
};

void backlog_init(struct backlog *backlog, const struct log *log);
/* Takes the message. If the file cannot be written, a `vital` message waits in memory, and any
 * other is refused. */
bool backlog_push(struct backlog *backlog, struct message *message, bool vital);
/* The oldest message, which the caller owns; NULL if the file cannot be read. */
struct message *backlog_pop(struct backlog *backlog, struct error *error);
/* The least `changed_at` of its messages; or NEVER. */
int64_t backlog_oldest_change(const struct backlog *backlog);
void backlog_clear(struct backlog *backlog);

#endif
