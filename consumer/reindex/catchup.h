/* Applying the changes that the catch-up queues hold. */
#ifndef REINDEX_CATCHUP_H
#define REINDEX_CATCHUP_H

#include "reindex/steps.h"

/* Writes to `into` every change that was published before this call. */
bool catchup_apply(struct rebuild *rebuild, const char *into, int64_t deadline,
                   struct error *error);

#endif
