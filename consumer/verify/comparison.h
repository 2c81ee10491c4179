/* Matches two sets of ids and digests, in bounded memory. An id may come more than once, as
 * through an alias over several indexes: equal copies pair off first, and then unequal ones. */
#ifndef VERIFY_COMPARISON_H
#define VERIFY_COMPARISON_H

#include "common/os/progress.h"
#include "verify/partitions.h"
#include "verify/tally.h"

/* Fill in the first two members, zero the rest, and add the documents to `a` and `b`. */
struct comparison {
    size_t max_examples; /* Of each kind; at least 1. */
    size_t max_sorted;   /* A pair of partitions with more bytes than this is dealt again. */
    struct partitions a, b;

    int64_t same;
    struct tally differences[DIFFERENCE_COUNT]; /* What is missing is only in A. */
};

/* Empties `a` and `b` into the counts. `total` is how many records they hold, for `progress`. */
bool comparison_run(struct comparison *comparison, struct progress *progress, int64_t total,
                    struct error *error);
int64_t comparison_count_differences(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);

#endif
