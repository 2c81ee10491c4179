/* Pauses that double, with jitter so that replicas do not retry in step. */
#ifndef COMMON_BASE_BACKOFF_H
#define COMMON_BASE_BACKOFF_H

#include <stdint.h>

struct backoff {
    int64_t first;
    int64_t longest;
    uint64_t random;
    int64_t ceiling; /* Of the last pause; 0 after a reset. */
};

/* The next pause: between half of the ceiling and all of it. The ceiling doubles each time. */
int64_t backoff_next(struct backoff *backoff);
void backoff_reset(struct backoff *backoff);

#endif
