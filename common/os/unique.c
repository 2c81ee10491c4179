#include "common/os/unique.h"

#include <event2/util.h>

uint64_t unique_number(void)
{
    uint64_t bits;
    evutil_secure_rng_get_bytes(&bits, sizeof(bits));
    return bits >> 1 | 1;
}
