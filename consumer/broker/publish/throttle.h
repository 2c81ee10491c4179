/* Limits a publisher to a rate, and pauses it while its queues are deep. Blocking calls. */
#ifndef BROKER_PUBLISH_THROTTLE_H
#define BROKER_PUBLISH_THROTTLE_H

#include "broker/publish/publisher.h"

/* Fill in the first four members, and zero the rest. A limit of 0 is none. */
struct throttle {
    size_t rate, max_depth;
    const struct queue_settings **queues; /* Their depths add up. */
    size_t queue_count;

    size_t allowance; /* Messages until the next look at the queues. */
    int64_t next_at;
};

/* Whether the next throttle_await looks at the queues, which count only confirmed messages. */
bool throttle_will_look(const struct throttle *throttle);
/* Returns once one more message may go, or after a short while with `may_send` false. */
bool throttle_await(struct throttle *throttle, struct publisher *publisher, bool *may_send,
                    struct error *error);

#endif
