/* Deletes the tombstones whose time is up: at the start, and then every hour or sooner. */
#ifndef LOOKUP_SWEEPER_H
#define LOOKUP_SWEEPER_H

#include "lookup/matcher.h"

/* All of these must outlive it. */
struct sweeper *sweeper_create(struct event_base *loop, struct matcher *matcher,
                               const struct sink_settings *settings, const struct log *log);
/* The matcher must be destroyed with it. NULL is none. */
void sweeper_destroy(struct sweeper *sweeper);

#endif
