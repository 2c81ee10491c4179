/* Allocation that cannot fail. Running out of memory aborts: the broker redelivers. */
#ifndef COMMON_BASE_MEMORY_H
#define COMMON_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

#define RETURNS_NONNULL __attribute__((returns_nonnull))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

_Noreturn void memory_exhausted(void);

/* Returns what a library allocated, and aborts if that is NULL. */
static inline RETURNS_NONNULL void *memory_require(void *allocated)
{
    if (allocated == NULL)
        memory_exhausted();
    return allocated;
}

/* The caller releases each result with free(). */
RETURNS_NONNULL void *memory_alloc(size_t size);
RETURNS_NONNULL void *memory_zeroed(size_t count, size_t size);
RETURNS_NONNULL void *memory_resize(void *block, size_t size);
RETURNS_NONNULL char *memory_string(const char *string);

/* Starts to load a block into the cache, for a loop that comes to it a few turns later. A batch is
 * larger than the cache, so each pass over it would otherwise wait for every message. */
static inline void memory_warm(const void *block, size_t size)
{
    const size_t line = 64, most = 2048; /* The processor follows a longer block by itself. */
    for (size_t at = 0; at < SMALLER(size, most); at += line)
        __builtin_prefetch((const char *)block + at);
    __asm__ volatile(""); /* Or gcc drops the calls of a function that only warms. */
}

/* Tunes the allocator. Call this before any thread starts. */
void memory_configure(void);

#endif
