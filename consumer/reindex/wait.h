/* Waiting until what the queues hold now is settled. It takes no lock.
 *
 * The first two are for the queues and shards that may write to options->index, or for all if that
 * is NULL. */
#ifndef REINDEX_WAIT_H
#define REINDEX_WAIT_H

#include "reindex/rebuild.h"

#define WAIT_DEFAULT_TIMEOUT (60 * SECOND)

/* Whether the settings allow it. It asks no server. With an index, the error offers --no-live. */
bool wait_check(const struct rebuild *rebuild, struct error *error);
/* Within options->wait_timeout. What is settled may not be searchable yet. */
bool wait_until_settled(struct rebuild *rebuild, struct error *error);
/* The same, and then refreshes every index that the settings can name. */
bool wait_until_searchable(struct rebuild *rebuild, struct error *error);

#endif
