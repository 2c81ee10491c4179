/* What a search has found, first in and first out, in bounded memory. A zeroed list is empty. */
#ifndef STAGES_MATCHES_H
#define STAGES_MATCHES_H

#include "common/os/spool.h"
#include "engine/job.h"

/* Matches are added to one block, and taken from another. The blocks between lie in the spool. */
struct matches {
    struct buffer adding, taking;
    size_t taken; /* Bytes. */
    struct spool spool;
    size_t count;
};

bool matches_add(struct matches *matches, const struct match *match, struct error *error);
/* Removes the oldest match, which must exist. Its texts are good until the next call. */
bool matches_take(struct matches *matches, struct match *match, struct error *error);
void matches_free(struct matches *matches);

#endif
