/* Whether a page, asked for by offset while documents come and go, joins those read before. No I/O.
 *
 * Documents keep their order, so a page leaves no gap if it begins among ids that were seen. One
 * id proves little, since its document may have been deleted and made again further on:
 *   after a b c d, the page c d e f joins; so does b d e f; but d x y z does not.
 * `seen` has the hashes of the latest ids, in the index's order. */
#include "engine/meilisearch/listing.h"

#define REMEMBERED ((size_t)1 << 15)
#define MAX_STEP 64 /* How many neighbours may have been deleted between two known ids. */

/* Where the id is among the `count` seen ones from `first` on; or SIZE_MAX. */
static size_t find(const struct buffer *seen, struct text id, size_t first, size_t count)
{
    const uint64_t *hashes = (const void *)seen->data, hash = text_hash_for_table(id, 0);
    for (size_t i = first; i < seen->size / sizeof(hash) && i - first < count; i++)
        if (hashes[i] == hash)
            return i;
    return SIZE_MAX;
}

/* The page takes the place of all seen ids after the first `kept`. */
static void remember(struct buffer *seen, size_t kept, const struct listing *page)
{
    const size_t forgotten = kept > REMEMBERED ? kept - REMEMBERED : 0;
    seen->size = (kept - forgotten) * sizeof(uint64_t);
    if (forgotten > 0)
        memmove(seen->data, seen->data + forgotten * sizeof(uint64_t), seen->size);
    for (size_t i = 0; i < page->count; i++) {
        const uint64_t hash = text_hash_for_table(page->results[i].id, 0);
        buffer_append_item(seen, &hash, sizeof(hash));
    }
}

bool overlap_join(struct buffer *seen, struct listing *page, size_t needed)
{
    struct listed *results = page->results;
    const size_t first = needed > 0 && page->count > 0 ? find(seen, results[0].id, 0, SIZE_MAX) : 0;
    if (first == SIZE_MAX)
        return false;
    size_t known = 0;
    for (size_t i = 0, next = first; i < page->count; i++) {
        const size_t found = find(seen, results[i].id, next, MAX_STEP);
        results[i].is_known = found != SIZE_MAX;
        next = results[i].is_known ? found + 1 : next;
        known += results[i].is_known && i < 2 * needed;
    }
    if (known >= needed)
        remember(seen, first, page);
    return known >= needed;
}
