/* Leave to write, for whoever must be a queue's only writer. No I/O and no clock.
 *
 * The broker can give a queue to another consumer without telling the old one, which may be frozen
 * or cut off. So a write may go only within LEASE of a call that the queue's leader has answered.
 *
 * Call the leader at lease_renewal_at, and report the call and its answer. */
#ifndef BATCH_LEASE_H
#define BATCH_LEASE_H

#include <stdbool.h>

#include "common/base/duration.h"

#define LEASE SECOND

/* A zeroed lease allows nothing, and its renewal is due. */
struct lease {
    int64_t until, renew_at;
    int64_t lapsed; /* All the time between one lease's end and the next one's beginning. */
    bool calling;
};

bool lease_is_valid(const struct lease *lease, int64_t now);
/* A clock that stands still while there is no lease, as through a freeze. */
int64_t lease_time(const struct lease *lease, int64_t now);
/* NEVER while a call awaits its answer. */
int64_t lease_renewal_at(const struct lease *lease);
void lease_on_call(struct lease *lease);
/* `asked_at` is when the call began. An answer that is not `from_leader` renews nothing. */
void lease_on_answer(struct lease *lease, int64_t asked_at, bool from_leader);

#endif
