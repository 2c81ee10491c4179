/* What a search has found, first in and first out, in bounded memory. A zeroed list is empty. */
#ifndef ENGINE_MATCHES_H
#define ENGINE_MATCHES_H

#include "common/os/spool.h"
#include "engine/job.h"

/* Every match is added before the first is taken. */
struct matches {
    struct spool spool; /* The full blocks. */
    struct buffer last;
    char *taking; /* The block that is being read; NULL at first. */
    size_t taken; /* Its bytes that have been read. */
    size_t count;
};

bool matches_add(struct matches *matches, const struct match *match, struct error *error);
/* Removes the oldest match, which must exist. Its texts are good until the next call. */
bool matches_take(struct matches *matches, struct match *match, struct error *error);
/* Leaves it empty, and fit for further use. */
void matches_free(struct matches *matches);

#endif
