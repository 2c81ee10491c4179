#include "batch/lease.h"

#include "common/base/memory.h"

#define RENEWAL (400 * MILLISECOND)
#define RETRY (100 * MILLISECOND)

bool lease_is_valid(const struct lease *lease, int64_t now)
{
    return now < lease->until;
}

int64_t lease_time(const struct lease *lease, int64_t now)
{
    return SMALLER(now, lease->until) - lease->lapsed;
}

int64_t lease_renewal_at(const struct lease *lease)
{
    return lease->calling ? NEVER : lease->renew_at;
}

void lease_on_call(struct lease *lease)
{
    lease->calling = true;
}

/* The lease counts from the call, since the answer may have lain in the socket through a freeze. */
void lease_on_answer(struct lease *lease, int64_t asked_at, bool from_leader)
{
    lease->calling = false;
    lease->renew_at = asked_at + (from_leader ? RENEWAL : RETRY);
    if (!from_leader)
        return;
    lease->lapsed += LARGER(asked_at - lease->until, 0);
    lease->until = asked_at + LEASE;
}
