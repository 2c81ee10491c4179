#include "common/base/hashes.h"

#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void hashes_sort(struct buffer *hashes)
{
    if (hashes->size > 0)
        qsort(hashes->data, hashes->size / sizeof(uint64_t), sizeof(uint64_t), compare);
}

bool hashes_have(const struct buffer *hashes, uint64_t hash)
{
    return hashes->size > 0 &&
           bsearch(&hash, hashes->data, hashes->size / sizeof(hash), sizeof(hash), compare) != NULL;
}
