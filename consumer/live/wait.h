/* Waiting until the messages that are in the queues now are settled. It takes no lock.
 *
 * The queues are those that may write to the runtime's index, or all if it has none. */
#ifndef LIVE_WAIT_H
#define LIVE_WAIT_H

#include "runtime/runtime.h"

/* Whether the settings allow waiting. Asks no server. With an index, the error offers --no-live. */
bool wait_check(const struct runtime *runtime, struct error *error);
/* What is settled may not be searchable yet. */
bool wait_until_settled(struct runtime *runtime, int64_t timeout, struct error *error);
/* The same, and then refreshes every index that the settings can name. */
bool wait_until_searchable(struct runtime *runtime, int64_t timeout, struct error *error);
/* Waits until what is queued is settled, and then until that is in the past by every clock. `date`
 * is that moment, on the wall clock: a source that is read from then on has all those changes. A
 * filter picks other queues than the usual ones. */
bool wait_for_date(struct runtime *runtime, queue_filter_fn *filter, const void *context,
                   int64_t timeout, int64_t *date, struct error *error);

#endif
