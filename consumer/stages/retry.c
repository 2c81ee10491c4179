#include "stages/retry.h"

#include "common/base/random.h"

/* The pause is `shortest` after no failure, and doubles with each. */
struct policy {
    int64_t shortest, longest;
    uint32_t most_failures;
    bool jitters; /* By up to half, where replicas would otherwise try in step. */
};

static const struct policy policies[] = {
    [RETRIED_PAGE] = {.shortest = 100 * MILLISECOND, .longest = SECOND, .most_failures = 4},
    [RETRIED_CONFLICT] = {.most_failures = 8},
    [RETRIED_INDEXES] = {.shortest = 250 * MILLISECOND,
                         .longest = 30 * SECOND,
                         .most_failures = UINT32_MAX,
                         .jitters = true},
};

int64_t retry_pause(struct stages *chain, enum retried what, uint32_t failures)
{
    const struct policy *policy = &policies[what];
    if (failures >= policy->most_failures)
        return NEVER;
    const int64_t pause = SMALLER(policy->shortest << SMALLER(failures, 20), policy->longest);
    return policy->jitters ? pause - (int64_t)random_below(&chain->random, (uint64_t)pause / 2 + 1)
                           : pause;
}
