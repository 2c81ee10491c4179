/* What a source says of each document, on disk: all its operations on the document, folded into one
 * index, update or delete. The same id under another routing is another document. */
#ifndef VERIFY_EXPECTED_H
#define VERIFY_EXPECTED_H

#include "stages/fold.h"
#include "verify/findings.h"
#include "verify/queries.h"

/* Zero all but `merges_objects`. */
struct expected {
    bool merges_objects; /* The engine's updates merge nested objects. */
    bool makes_documents, has_operations;

    struct disk_map map;
    struct queries deletes;
    int64_t sequence;
    struct buffer key, value;
};

enum mention {
    MENTION_NONE, /* The source does not name the document. */
    MENTION_FOUND,
    MENTION_TICKED, /* The scan has given the document before. */
};

bool expected_add(struct expected *expected, const struct operation *operation,
                  struct error *error);

/* Forgets all ticks, for a scan that begins again. */
void expected_begin_round(struct expected *expected);
/* Notes that the index has the document. `wanted` is good until the next call. With any mention but
 * MENTION_FOUND, it is a delete. */
bool expected_tick(struct expected *expected, struct text id, struct text routing,
                   enum mention *mention, struct operation *wanted, struct error *error);

typedef bool missing_fn(void *context, const struct operation *wanted, struct error *error);
/* Visits each document that was not ticked, and that the source says should exist. */
bool expected_find_missing(struct expected *expected, missing_fn *visit, void *context,
                           struct error *error);
void expected_free(struct expected *expected);

#endif
