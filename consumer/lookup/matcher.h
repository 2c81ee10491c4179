/* Stands in front of the resolver, and carries out an operation that has a query: it reads all the
 * ids that match, and then sends an ordinary operation for each. */
#ifndef LOOKUP_MATCHER_H
#define LOOKUP_MATCHER_H

#include "lookup/resolver.h"
#include "settings/batch.h"

/* All of these must outlive it. */
struct matcher *matcher_create(struct event_base *loop, struct sink *sink,
                               struct resolver *resolver, const struct batch_settings *limits);
/* As resolver_start. An operation with a query must be the only one of its job. */
void matcher_start(struct matcher *matcher, const struct sink_job *job);
/* Abandons unfinished jobs, without calling back. The resolver must be destroyed with it. */
void matcher_destroy(struct matcher *matcher);

#endif
