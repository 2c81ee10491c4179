/* A reply that lists documents or indexes. No I/O. */
#ifndef ENGINE_MEILISEARCH_LISTING_H
#define ENGINE_MEILISEARCH_LISTING_H

#include "engine/reply.h"

struct listed {
    struct text document;
    struct text id;         /* Decoded, and with a NUL after it. */
    enum json_type id_type; /* String, number or absent. */
    bool is_known;          /* For overlap.c: an earlier page had this id. */
};

/* A listing lives as long as its reply. */
struct listing {
    struct listed *results;
    size_t count;
    int64_t total;     /* Of all pages; -1 if the reply does not say. */
    bool lacks_shards; /* Some of the engine's network did not answer, so documents are left out. */
};

/* `key` is the member that has each result's id. This sets the listing in any case, but fails
 * unless the reply is ok and whole. */
bool listing_read(struct listing *listing, const struct engine_reply *reply, const char *key,
                  struct error *error);
/* NULL if no result has that id. */
const struct listed *listing_find(const struct listing *listing, struct text id);

/* overlap.c: whether the page begins with `needed` known ids in their old order, with few others
 * among them. The first page of an index needs none. `seen` is empty at first, and remembers the
 * pages that have joined. An id from long ago may pass for new. */
bool overlap_join(struct buffer *seen, struct listing *page, size_t needed);

#endif
