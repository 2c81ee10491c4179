/* Joins the documents of two indexes, A and B, by id. A is kept on disk, and B is read against it.
 *
 * An id may have several copies, as through an alias over several indexes. Equal copies pair off
 * first, and then unequal ones: if A has x and y, and B has z and x, then x is the same, and y has
 * changed to z. The time for one id grows with the square of its copies. */
#ifndef VERIFY_COMPARISON_H
#define VERIFY_COMPARISON_H

#include "common/os/disk_map.h"
#include "common/os/progress.h"
#include "verify/findings.h"

/* Zero all but `tally.max_examples`. Add all of A, then all of B, and then finish. */
struct comparison {
    int64_t same;
    struct tally tally; /* What is missing is only in A. */

    struct disk_map a;       /* From a copy's number and its id, to the document. */
    struct findings unequal; /* B's documents that have no equal in A, but may have a partner. */
    struct buffer key;
};

/* `document` must be a valid object. Both functions copy what they keep. */
bool comparison_add_a(struct comparison *comparison, struct text id, struct text document,
                      struct error *error);
bool comparison_add_b(struct comparison *comparison, struct text id, struct text document,
                      struct error *error);
/* For a scan that begins again. */
void comparison_forget_a(struct comparison *comparison);
void comparison_forget_b(struct comparison *comparison);
/* Counts the documents that have no equal. */
bool comparison_finish(struct comparison *comparison, struct progress *progress,
                       struct error *error);
void comparison_free(struct comparison *comparison);

#endif
