/* Decides which of a process's queues must wait for the others. No I/O and no clock.
 *
 * One queue's request in doubt could land over what another queue writes to the same index, so all
 * of those wait. That pause gives each a backlog. A product in one must be written before its stock
 * count in another, so a queue then waits for those of an earlier turn, until they have settled
 * what they had received, or have had sink.timeout for that. */
#ifndef PIPELINE_NEIGHBOURS_H
#define PIPELINE_NEIGHBOURS_H

#include "settings/settings.h"

/* What the other queues need to know of one. */
struct neighbour_news {
    bool in_doubt, engine_failing;
    int64_t oldest_at; /* When its oldest unacked message arrived; or NEVER. */
};

/* Borrows the settings. A `position` is that of a queue in them. */
struct neighbours *neighbours_create(const struct settings *settings);
void neighbours_destroy(struct neighbours *neighbours);

/* After each event, note the news of every queue, and only then ask which must wait. */
void neighbours_note(struct neighbours *neighbours, size_t position, struct neighbour_news news,
                     int64_t now);
bool neighbours_must_wait(const struct neighbours *neighbours, size_t position);

#endif
