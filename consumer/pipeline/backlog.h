/* Deliveries that the window has no room for yet, in order. They wait in a temporary file, or in
 * memory while that cannot be written. */
#ifndef PIPELINE_BACKLOG_H
#define PIPELINE_BACKLOG_H

#include "common/log.h"
#include "common/spool.h"
#include "model/message.h"

struct backlog {
    const struct log *log;
    struct spool spool;
    struct list overflow; /* Newer than all in the spool. */
    size_t count;
    int64_t warn_at;
};

void backlog_init(struct backlog *backlog, const struct log *log);
/* Takes the message. */
void backlog_push(struct backlog *backlog, struct message *message);
/* The oldest, which the caller owns; NULL if the file cannot be read. There must be one. */
struct message *backlog_pop(struct backlog *backlog, struct error *error);
/* While it does, the caller should stop taking deliveries. */
bool backlog_overflows(const struct backlog *backlog);
void backlog_clear(struct backlog *backlog);

#endif
