/* A first-in, first-out queue of records in unlinked temporary files. A zeroed spool is empty. */
#ifndef COMMON_OS_SPOOL_H
#define COMMON_OS_SPOOL_H

#include "common/os/temporary.h"

struct spool_file {
    struct temporary bytes;
    off_t read, written;
};

/* One file empties while the other fills, so the space in use stays within twice the contents'
 * peak, however long the spool goes without being empty. */
struct spool {
    struct spool_file reading, writing;
    size_t count;
};

/* After a failure the spool is as it was. */
bool spool_push(struct spool *spool, struct text record, struct error *error);
/* The oldest record, which the caller frees; NULL if it cannot be read. The spool must not be
 * empty. */
void *spool_pop(struct spool *spool, struct error *error);
void spool_clear(struct spool *spool);

#endif
