#include "common/base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void memory_exhausted(void)
{
    alarm(2); /* As in error_exit. */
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

/* By default glibc gives each thread a heap, and keeps blocks of up to 32 MiB there. A backlog that
 * one thread received and another reads back from disk would then take its room twice, and large
 * requests that are sent again would leave holes. */
void memory_configure(void)
{
#ifdef __GLIBC__
    const int large = 6 << 20;
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, large);
    mallopt(M_TRIM_THRESHOLD, 2 * large);
#endif
}
