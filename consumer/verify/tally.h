/* How many documents differ in each way, with the first few as examples. No I/O. */
#ifndef VERIFY_TALLY_H
#define VERIFY_TALLY_H

#include "common/base/buffer.h"

enum difference {
    DIFFERENCE_NONE,
    DIFFERENCE_MISSING,
    DIFFERENCE_EXTRA,
    DIFFERENCE_CHANGED,
    DIFFERENCE_NEWER, /* It has changed since the source's time, or has a higher version. */
    DIFFERENCE_COUNT,
};

struct differing {
    struct buffer id;
    struct buffer fields; /* A JSON array of the names of the fields that differ; or empty. */
};

struct tally_row {
    int64_t count;
    struct differing *examples; /* The documents whose ids sort first by bytes, in that order. */
    size_t example_count;
};

/* Zero all but `max_examples`. A tally owns its examples. */
struct tally {
    size_t max_examples; /* Of each kind; at least 1. */
    struct tally_row rows[DIFFERENCE_COUNT];
};

/* Counts a document. If that makes it an example, this returns the example's empty `fields`, which
 * are good until the next call; else NULL. With `once`, an id is never two examples of one kind. */
struct buffer *tally_add(struct tally *tally, enum difference kind, struct text id, bool once);
int64_t tally_sum(const struct tally *tally);
/* Frees the examples, and leaves the tally ready to count again. */
void tally_clear(struct tally *tally);

/* Writes the counts of the kinds up to `last`, and the member "examples". */
void tally_write_json(const struct tally *tally, enum difference last, struct buffer *out);
/* The same as lines. `a` and `b` name the two sides. */
void tally_write_text(const struct tally *tally, enum difference last, const char *a, const char *b,
                      struct buffer *out);

#endif
