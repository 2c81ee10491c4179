/* Keeping the live consumers from writing while the indexes are swapped, or one is repaired. */
#ifndef REINDEX_HOLD_H
#define REINDEX_HOLD_H

#include "reindex/steps.h"

enum hold_kind {
    HOLD_NOTHING,     /* Nothing is live. */
    HOLD_BY_PRIORITY, /* We take each queue over. It ends with our connection. */
    HOLD_BY_BLOCK,    /* A write block on the old index. It lasts until it is lifted. */
};

/* Zero all but `kind`. */
struct hold {
    enum hold_kind kind;
    struct passive_consumer *consumers;
    size_t count;
    int64_t confirmed_at; /* When hold_renew_lease last asked. */
};

/* Why the queues of `record.live` cannot be held by priority; or no text. */
bool hold_find_obstacle(struct rebuild *rebuild, struct error *obstacle, struct error *error);
/* For those queues. It fails if there is no way. */
bool hold_choose(struct rebuild *rebuild, enum hold_kind *kind, struct error *error);

/* Once it succeeds, all that the live consumers took is stored. A block goes on `record.blocked`.
 * Call hold_release either way. */
bool hold_take(struct rebuild *rebuild, struct hold *hold, int64_t deadline, struct error *error);

/* Whether the live consumers have been held without a break, by the word of each queue's leader. */
bool hold_is_intact(struct rebuild *rebuild, struct hold *hold, struct error *error);

/* For writing under it, as a consumer does under its lease. Renew it at every turn of the loop. */
bool hold_renew_lease(struct rebuild *rebuild, struct hold *hold, struct error *error);
bool hold_has_lease(void *hold);

/* Leaves any block as it is. */
void hold_release_queues(struct hold *hold);
/* It also lifts a block that an earlier process left. The caller then saves the record. */
bool hold_release(struct rebuild *rebuild, struct hold *hold, struct error *error);

#endif
