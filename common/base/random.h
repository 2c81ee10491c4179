/* Repeatable pseudo-random numbers (SplitMix64). Any value is a good state. Not for secrets. */
#ifndef COMMON_BASE_RANDOM_H
#define COMMON_BASE_RANDOM_H

#include <stdint.h>

static inline uint64_t random_mix(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

/* A number from 0 to `bound` - 1. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_mix(*state += UINT64_C(0x9E3779B97F4A7C15)) % bound;
}

#endif
