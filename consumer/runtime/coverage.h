/* Whether the journal has every change to an index since some time. */
#ifndef RUNTIME_COVERAGE_H
#define RUNTIME_COVERAGE_H

#include "runtime/history.h"

/* The span that is covered for all of some queues. */
struct coverage {
    int64_t from;     /* On the wall clock; NEVER if nothing is. */
    struct error why; /* What keeps it from beginning earlier, as a clause. */
};

/* For the settings' queues that pass the filter; without one, for those that feed the runtime's
 * index. Settings without a journal, and a journal that is forbidden, cover nothing. */
bool coverage_find(struct runtime *runtime, queue_filter_fn *filter, const void *context,
                   struct coverage *coverage, struct error *error);

/* A consumer notes a gap only once it has ended. So before a write that relies on the coverage,
 * this makes the harmless write: a journal that does not take it covers nothing. */
void coverage_confirm(struct runtime *runtime, struct coverage *coverage);

static inline bool coverage_has(const struct coverage *coverage, int64_t since)
{
    return coverage->from <= since;
}

#endif
