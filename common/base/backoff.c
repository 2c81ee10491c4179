#include "common/base/backoff.h"

#include "common/base/memory.h"
#include "common/base/random.h"

int64_t backoff_next(struct backoff *backoff)
{
    const int64_t doubled = backoff->ceiling > 0 ? 2 * backoff->ceiling : backoff->first;
    backoff->ceiling = SMALLER(doubled, backoff->longest);
    const uint64_t jitter = random_below(&backoff->random, (uint64_t)backoff->ceiling / 2 + 1);
    return backoff->ceiling - (int64_t)jitter;
}

void backoff_reset(struct backoff *backoff)
{
    backoff->ceiling = 0;
}
