/* How many documents differ in one way, with the first few as examples. No I/O. */
#ifndef VERIFY_TALLY_H
#define VERIFY_TALLY_H

#include "common/base/buffer.h"

enum difference {
    DIFFERENCE_NONE,
    DIFFERENCE_MISSING,
    DIFFERENCE_EXTRA,
    DIFFERENCE_CHANGED,
    DIFFERENCE_NEWER, /* The stored version is above the source's. */
    DIFFERENCE_COUNT,
};

struct differing {
    struct buffer id;
    struct buffer fields; /* A JSON array of the names of the fields that differ; or empty. */
};

/* A zeroed tally is empty. It owns its examples. */
struct tally {
    int64_t count;
    struct differing *examples; /* The documents whose ids sort first by bytes, in that order. */
    size_t example_count;
};

/* Keeps the id if it is among the first `limit`, which is at least 1 and never changes. Returns the
 * new example's `fields`, which are good until the next call; or NULL. */
struct buffer *tally_add_example(struct tally *found, size_t limit, struct text id,
                                 struct text fields);
bool tally_has_example(const struct tally *found, struct text id);
/* Leaves the tally empty. */
void tally_free(struct tally *found);

/* `all` has a tally for each kind. Writes the counts up to `last`, and the member "examples". */
void tally_write_json(const struct tally *all, enum difference last, struct buffer *out);
/* The same as lines. `a` and `b` name the two sides. */
void tally_write_text(const struct tally *all, enum difference last, const char *a, const char *b,
                      struct buffer *out);

#endif
