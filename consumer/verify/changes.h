/* Which documents the live queues have changed since verifying began, by their catch-up queues. */
#ifndef VERIFY_CHANGES_H
#define VERIFY_CHANGES_H

#include "reindex/rebuild.h"
#include "verify/queries.h"

/* A zeroed one can be closed. It must not move. */
struct changes {
    struct rebuild *rebuild;
    struct copy_reader *readers; /* One for each queue of `record.live`. */
    size_t count;
    struct disk_map ids;
    struct queries queries;
    int64_t unmapped; /* Messages that some other mapping might have stored. */
    struct error failure;
};

/* Binds the queues, in place of any that a killed process left. It needs the lock. */
bool changes_open(struct changes *changes, struct rebuild *rebuild, struct error *error);
/* Fails once a change may have been missed. */
bool changes_check(const struct changes *changes, struct error *error);
/* Returns once every change that was published before this call is known. */
bool changes_catch_up(struct changes *changes, int64_t deadline, struct error *error);
/* Whether one may have touched what the operation writes. `stored` is optional. */
bool changes_include(struct changes *changes, const struct operation *wanted, struct text stored,
                     bool *included, struct error *error);
/* Deletes the queues. */
bool changes_close(struct changes *changes, struct error *error);

#endif
