/* A buffer of uint64_t as a set: add them all, sort them, and then look. */
#ifndef COMMON_BASE_HASHES_H
#define COMMON_BASE_HASHES_H

#include "common/base/buffer.h"

static inline void hashes_add(struct buffer *hashes, uint64_t hash)
{
    buffer_append_item(hashes, &hash, sizeof(hash));
}

void hashes_sort(struct buffer *hashes);
bool hashes_have(const struct buffer *hashes, uint64_t hash);

#endif
