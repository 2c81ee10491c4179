/* A set of `where` queries, on disk, and whether any of them matches a document. */
#ifndef VERIFY_QUERIES_H
#define VERIFY_QUERIES_H

#include "common/base/arena.h"
#include "common/os/disk_map.h"
#include "model/operation.h"

/* Zero all but `any_case`. */
struct queries {
    bool any_case;          /* Ignore case, as a field with a normalizer may. */
    struct disk_map map;    /* From fields and their values, to the latest query's sequence. */
    struct disk_map spared; /* A key for each query's sequence with each id that it spares. */
    /* Of struct text: each distinct list of fields, with a NUL after each field. There are few. */
    struct buffer lists;
    struct arena arena; /* Owns those texts. */
};

/* `sequence` is above 0, and never falls. A query that spares ids needs one of its own. */
bool queries_add(struct queries *queries, const struct query *query, int64_t sequence,
                 struct error *error);
/* Sets `matched` if a query with a greater sequence than `after` matches the document, and does not
 * spare the id. Never clears `matched`. */
bool queries_match(struct queries *queries, struct text id, struct text document, int64_t after,
                   bool *matched, struct error *error);
void queries_free(struct queries *queries);

#endif
