/* Parked messages, counted by reason and kind of error, in bounded memory. */
#ifndef COMMANDS_DEAD_SUMMARY_H
#define COMMANDS_DEAD_SUMMARY_H

#include "common/base/arena.h"
#include "model/message.h"

/* A zeroed summary is empty. It copies what it keeps of a message. */
struct dead_summary {
    struct buffer kinds;
    struct buffer scratch;
    struct arena arena;
};

void dead_summary_add(struct dead_summary *summary, const struct message *message);
/* Appends the summary, the commonest kind first. */
void dead_summary_write(struct dead_summary *summary, bool json, struct buffer *out);
void dead_summary_free(struct dead_summary *summary);

#endif
