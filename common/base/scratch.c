#include "common/base/scratch.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

#define ALIGNMENT _Alignof(max_align_t)

static bool contains(const struct scratch *scratch, const void *block)
{
    return (uintptr_t)block - (uintptr_t)scratch->space < sizeof(scratch->space);
}

void *scratch_alloc(void *context, size_t size)
{
    struct scratch *scratch = context;
    if (size >= sizeof(scratch->space) - scratch->used)
        return memory_alloc(size);
    void *block = scratch->space + scratch->used;
    scratch->used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return block;
}

/* A block's size is not kept, so this copies up to the end of the used space, which is safe to
 * read. */
void *scratch_resize(void *context, void *block, size_t size)
{
    struct scratch *scratch = context;
    if (block == NULL)
        return scratch_alloc(scratch, size);
    if (!contains(scratch, block))
        return memory_resize(block, size);
    const size_t most = (size_t)(scratch->space + scratch->used - (char *)block);
    return memcpy(memory_alloc(size), block, SMALLER(size, most));
}

void scratch_free(void *scratch, void *block)
{
    if (!contains(scratch, block))
        free(block);
}
