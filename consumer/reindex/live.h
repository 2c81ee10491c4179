/* The queues that `run` feeds the index from, and the catch-up queue that copies each. */
#ifndef REINDEX_LIVE_H
#define REINDEX_LIVE_H

#include "reindex/steps.h"

/* The names of those that can be copied. It fails if there are none, or if one cannot be. */
bool live_find(struct rebuild *rebuild, struct strings *names, struct error *error);

/* The rest is about the queues of `record.live`. */

/* From now on, the broker copies every change, into queues with those further arguments. */
bool live_copy(struct rebuild *rebuild, struct pairs arguments, struct error *error);
struct queue_settings live_describe_copy(struct rebuild *rebuild,
                                         const struct queue_settings *live);

/* Whether every catch-up queue is still there. */
bool live_has_copies(struct rebuild *rebuild, bool *all, struct error *error);

/* It fails if that catch-up queue is gone. */
bool live_look_at_copy(struct rebuild *rebuild, const char *name, struct queue_state *state,
                       struct error *error);

/* How many changes wait, and how many the new index has refused. */
bool live_count(struct rebuild *rebuild, int64_t *waiting, int64_t *parked, struct error *error);

bool live_stop_copying(struct rebuild *rebuild, bool keep_parked, struct error *error);

/* Whether it is one of them, or a shard of one. */
bool live_includes(const struct rebuild *rebuild, const struct queue_settings *queue);

/* NULL if the settings lack it. */
const struct queue_settings *live_settings(const struct rebuild *rebuild, const char *name,
                                           struct error *error);

const char *live_catchup_name(struct rebuild *rebuild, const char *name);

/* Publishes a marker, which consumers skip, behind the queue's messages of that priority. NULL on
 * failure. */
const char *live_mark(struct rebuild *rebuild, const char *queue, uint8_t priority,
                      int64_t deadline, struct error *error);
/* The same, with a marker of the caller's. A failure ends the publisher's connection. */
bool live_send_marker(struct rebuild *rebuild, const char *queue, const char *marker,
                      uint8_t priority, int64_t deadline, struct error *error);
/* Publishes two, of which the one that comes later is behind all the queue's messages. */
bool live_mark_end(struct rebuild *rebuild, const char *queue, int64_t deadline,
                   const char *markers[2], struct error *error);

#endif
