#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void memory_exhausted(void)
{
    fputs("bulkhop: out of memory\n", stderr);
    abort();
}

void *memory_alloc(size_t size)
{
    return memory_require(malloc(LARGER(size, 1)));
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_require(calloc(LARGER(count, 1), size));
}

void *memory_resize(void *block, size_t size)
{
    return memory_require(realloc(block, LARGER(size, 1)));
}

char *memory_string(const char *string)
{
    return memory_require(strdup(string));
}
