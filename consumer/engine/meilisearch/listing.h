/* A reply that lists documents or indexes. No I/O. */
#ifndef ENGINE_MEILISEARCH_LISTING_H
#define ENGINE_MEILISEARCH_LISTING_H

#include "engine/reply.h"

/* A zeroed listing is empty. Its holder frees `results`. */
struct listing {
    int64_t total;         /* -1 if the reply does not say. */
    struct buffer results; /* Of struct text, which point into the reply. */
};

static inline size_t listing_count(const struct listing *listing)
{
    return listing->results.size / sizeof(struct text);
}

static inline struct text listing_at(const struct listing *listing, size_t position)
{
    return ((const struct text *)(const void *)listing->results.data)[position];
}

/* Replaces what the listing had. It fails unless the reply is ok and whole. */
bool listing_read(struct listing *listing, const struct engine_reply *reply, struct error *error);

#endif
