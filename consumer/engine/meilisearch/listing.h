/* A reply that lists documents or indexes. No I/O. */
#ifndef ENGINE_MEILISEARCH_LISTING_H
#define ENGINE_MEILISEARCH_LISTING_H

#include "common/json/scan.h"

/* A zeroed one is empty. Its holder frees `results`. */
struct listing {
    int64_t total;         /* -1 if it does not say. */
    struct buffer results; /* Of struct text, which point into the reply. */
};

/* Empties the listing, and returns the scan that fills it. */
struct json_scan listing_begin(struct listing *listing);

static inline size_t listing_count(const struct listing *listing)
{
    return listing->results.size / sizeof(struct text);
}

static inline struct text listing_at(const struct listing *listing, size_t position)
{
    return ((const struct text *)(const void *)listing->results.data)[position];
}

/* Whether the reply is whole. */
bool listing_read(struct listing *listing, struct text reply);

#endif
