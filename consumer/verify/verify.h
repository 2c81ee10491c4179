/* Comparing the live index with a source, and repairing it, while live traffic goes on.
 *
 * It keeps no record: all that it knows is in temporary files, and it writes only what is right at
 * that moment. So it can be killed anywhere, and a second run begins afresh. */
#ifndef VERIFY_VERIFY_H
#define VERIFY_VERIFY_H

#include "mapping/edits.h"
#include "source/source.h"
#include "verify/tally.h"

struct verify_options {
    struct source_options shared;
    struct field_paths ignored;
    struct text scope; /* As the fields of a query; or empty. */
    size_t max_examples;
    bool repair;
    int64_t max_deletes; /* A percentage of the index; or NOT_GIVEN. */
};

struct verify_result {
    bool compared; /* False after an early failure: the counts then say nothing. */
    struct source_counts source;
    int64_t documents; /* Of the index, within the scope. */
    int64_t same;
    int64_t skipped;  /* Documents that seemed to differ, but that a live change has touched. */
    int64_t outdated; /* Of the newer: they have changed since the source's time, so are right. */
    int64_t kept;     /* Of those that differ: see struct finding. */
    int64_t repaired;
    struct tally tally;
};

/* True if the index is right, or has been made so. Either way, the caller clears the tally. */
bool verify_run(struct runtime *runtime, const struct verify_options *options,
                struct verify_result *result, struct error *error);

#endif
