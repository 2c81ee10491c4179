/* An allocator for a library's few short-lived blocks: they come from the stack while they fit. */
#ifndef COMMON_BASE_SCRATCH_H
#define COMMON_BASE_SCRATCH_H

#include <stddef.h>

/* Only `used` need be zeroed. */
struct scratch {
    size_t used;
    _Alignas(max_align_t) char space[4096];
};

/* Like malloc, realloc and free. */
void *scratch_alloc(void *scratch, size_t size);
void *scratch_resize(void *scratch, void *block, size_t size);
void scratch_free(void *scratch, void *block);

#endif
