/* Rebuilding an index beside the live one, and swapping the two. course.h picks the steps; the
 * other files of this folder take them. */
#ifndef REINDEX_REBUILD_H
#define REINDEX_REBUILD_H

#include "live/hold.h"
#include "live/lock.h"
#include "reindex/course.h"
#include "reindex/ledger.h"
#include "reindex/totals.h"
#include "runtime/history.h"

/* What one command knows of the changes that are to be carried over. */
struct carry {
    bool is_open;
    struct source_age age;  /* Of the index that is to go live. */
    struct history history; /* Without a reader, nothing is carried. */
    struct ledger ledger;
    struct journal *journal; /* Gets the entries of the catch-up; or NULL. */
    bool is_covered;         /* The journal has had every change since the run began. */
    struct strings judged;   /* The live queues whose consumers judge dated messages. */
};

/* Set `runtime`, `options` and the lock's runtime, and zero the rest. The caller releases the lock.
 */
struct rebuild {
    struct runtime *runtime;
    const struct rebuild_options *options;
    struct lock lock;
    struct record record; /* As last read or saved. Its strings live as long as the runtime. */
    const char *owner;    /* Whom the record must name for us to write it; NULL until it is read. */
    struct revision revision; /* Of the record that was last fetched. */
    struct course course;
    bool has_caught_up; /* This process has applied a round of copied changes to its end. */
    struct carry carry;
    struct live held; /* The queues that the hold is for. */
    int64_t blocked_at;
    struct hold hold;
    int64_t hold_deadline; /* 0 until the hold begins. */
};

/* Each of these leaves `record` as it is afterwards. */
bool rebuild_pursue(struct rebuild *rebuild, enum goal goal, struct error *error);
bool rebuild_load(struct rebuild *rebuild, struct error *error);
bool rebuild_read(struct rebuild *rebuild, struct error *error);

#endif
