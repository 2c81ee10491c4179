/* Which documents the live queues have changed since verifying began, by their catch-up queues. */
#ifndef VERIFY_CHANGES_H
#define VERIFY_CHANGES_H

#include "live/live.h"
#include "live/lock.h"
#include "verify/queries.h"

/* A zeroed one can be closed. Its readers point to it, so keep it at one address. */
struct changes {
    struct live live;
    struct copy_reader *readers; /* One for each live queue. */
    size_t count;
    struct disk_map ids;
    struct queries queries;
    int64_t unmapped; /* Messages that some other mapping might have stored. */
    struct error failure;
};

/* Binds the catch-up queues, in place of any that a killed process left. Take the lock first. */
bool changes_open(struct changes *changes, struct live live, struct error *error);
/* Fails once a change may have been missed. */
bool changes_check(const struct changes *changes, struct error *error);
/* Returns once every change that was published before this call is known. */
bool changes_catch_up(struct changes *changes, int64_t deadline, struct error *error);
/* Whether a change may have touched what the operation writes. `stored` is optional. */
bool changes_include(struct changes *changes, const struct operation *wanted, struct text stored,
                     bool *included, struct error *error);
/* Deletes the catch-up queues, if the lock is still ours. */
bool changes_close(struct changes *changes, struct lock *lock, struct error *error);

#endif
