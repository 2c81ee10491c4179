#include "engine/meilisearch/overlap.h"

#define REMEMBERED ((size_t)1 << 15)
#define MAX_STEP 64 /* How many neighbours may have been deleted between two known ids. */

struct overlap_id {
    uint64_t hash;
    bool is_new;
};

static struct overlap_id *page_ids(const struct overlap *overlap)
{
    return (struct overlap_id *)(void *)overlap->page.data;
}

void overlap_begin_page(struct overlap *overlap)
{
    overlap->page.size = 0;
}

void overlap_add(struct overlap *overlap, struct text id)
{
    const struct overlap_id item = {.hash = text_hash_for_table(id, 0), .is_new = true};
    buffer_append_item(&overlap->page, &item, sizeof(item));
}

/* Where the hash is among the `count` seen ids from `first` on; or SIZE_MAX. */
static size_t find(const struct overlap *overlap, uint64_t hash, size_t first, size_t count)
{
    const uint64_t *seen = (const uint64_t *)(const void *)overlap->seen.data;
    for (size_t i = first; i < overlap->seen.size / sizeof(*seen) && i - first < count; i++)
        if (seen[i] == hash)
            return i;
    return SIZE_MAX;
}

/* The page takes the place of all seen ids after the first `kept`. */
static void remember(struct overlap *overlap, size_t kept, size_t count)
{
    const size_t forgotten = kept > REMEMBERED ? kept - REMEMBERED : 0;
    overlap->seen.size = (kept - forgotten) * sizeof(uint64_t);
    if (forgotten > 0)
        memmove(overlap->seen.data, overlap->seen.data + forgotten * sizeof(uint64_t),
                overlap->seen.size);
    for (size_t i = 0; i < count; i++)
        buffer_append_item(&overlap->seen, &page_ids(overlap)[i].hash, sizeof(uint64_t));
}

bool overlap_join(struct overlap *overlap, size_t needed)
{
    struct overlap_id *ids = page_ids(overlap);
    const size_t count = overlap->page.size / sizeof(*ids);
    const size_t first = needed > 0 && count > 0 ? find(overlap, ids[0].hash, 0, SIZE_MAX) : 0;
    if (first == SIZE_MAX)
        return false;
    size_t known = 0;
    for (size_t i = 0, next = first; i < count; i++) {
        const size_t found = find(overlap, ids[i].hash, next, MAX_STEP);
        ids[i].is_new = found == SIZE_MAX;
        next = ids[i].is_new ? next : found + 1;
        known += !ids[i].is_new && i < 2 * needed;
    }
    if (known >= needed)
        remember(overlap, first, count);
    return known >= needed;
}

bool overlap_is_new(const struct overlap *overlap, size_t position)
{
    return page_ids(overlap)[position].is_new;
}

void overlap_free(struct overlap *overlap)
{
    buffer_free(&overlap->seen);
    buffer_free(&overlap->page);
}
