/* What a search has found, first in and first out, in bounded memory. A zeroed list is empty. */
#ifndef LOOKUP_MATCHES_H
#define LOOKUP_MATCHES_H

#include "common/os/spool.h"
#include "engine/read.h"

/* Matches are added to one block, and taken from another. Those between lie in the spool. */
struct matches {
    struct buffer adding, taking;
    size_t taken; /* Bytes. */
    struct spool spool;
    size_t count;
};

bool matches_add(struct matches *matches, const struct match *match, struct error *error);
/* There must be one. Its texts are good until the next call. */
bool matches_peek(struct matches *matches, struct match *match, struct error *error);
/* Drops the one that was last peeked at. */
void matches_drop(struct matches *matches, const struct match *match);
void matches_free(struct matches *matches);

#endif
