/* Whether a page, asked for by offset while documents come and go, joins those read before. No I/O.
 *
 * Documents keep their order, so a page leaves no gap if it begins among ids that were seen. One
 * id proves little, since its document may have been deleted and made again further on:
 *   after a b c d, the page c d e f joins; so does b d e f; but d x y z does not. */
#ifndef ENGINE_MEILISEARCH_OVERLAP_H
#define ENGINE_MEILISEARCH_OVERLAP_H

#include "common/base/buffer.h"

/* A zeroed overlap has seen nothing. */
struct overlap {
    struct buffer seen; /* Hashes of the latest ids, in the index's order. */
    struct buffer page; /* Of struct overlap_id. */
};

void overlap_begin_page(struct overlap *overlap);
void overlap_add(struct overlap *overlap, struct text id);
/* Whether the page begins with `needed` known ids in their old order, with few others among them.
 * A page that joins counts as seen. The first page of an index needs none. */
bool overlap_join(struct overlap *overlap, size_t needed);
/* For a page that has joined. An id from long ago may pass for new. */
bool overlap_is_new(const struct overlap *overlap, size_t position);
void overlap_free(struct overlap *overlap);

#endif
