/* Takes the place of batch/lease.c in a build that shows what the lease costs. */
#include "batch/lease.h"

bool lease_is_valid(const struct lease *lease, int64_t now)
{
    (void)lease, (void)now;
    return true;
}

int64_t lease_time(const struct lease *lease, int64_t now)
{
    (void)lease;
    return now;
}

int64_t lease_renewal_at(const struct lease *lease)
{
    (void)lease;
    return NEVER;
}

void lease_on_call(struct lease *lease)
{
    lease->calling = true;
}

void lease_on_answer(struct lease *lease, int64_t asked_at, bool from_leader)
{
    (void)asked_at, (void)from_leader;
    lease->calling = false;
}
