/* Calls to a queue's leader on a consumer's channel, where they keep their order with acks.
 *
 * Any node answers most calls by itself, even one that is cut off. Subscribing and cancelling are
 * different: a quorum queue commits them on a majority. But a spare consumer takes messages unless
 * the queue has a single active one. The other way is to count: the caller is subscribed, so
 * a count of no consumers cannot have come from a leader. */
#ifndef BROKER_TOPOLOGY_LEADER_H
#define BROKER_TOPOLOGY_LEADER_H

#include "broker/topology/terms.h"

#define SPARE_CONSUMER "bulkhop-spare"

struct leader_call {
    int64_t asked_at;
    bool spare;  /* With a spare consumer. */
    bool counts; /* With a count, which takes a right that the user may lack. */
};

struct leader_answer {
    int64_t asked_at;
    bool heard;           /* The leader answered. Or the channel did, where neither way is open. */
    bool committed;       /* So did a majority, after all that had left the channel before. */
    bool empty;           /* No message is ready, as far as the answer shows. */
    uint64_t proven_acks; /* Filled in by the consumer: see ack_proof.h. */
};

/* The argument that ranks a spare consumer below any real one. */
amqp_table_entry_t leader_spare_priority(void);

/* On the main channel, one at a time. */
bool leader_call(struct link *link, const struct subscription_terms *terms,
                 const struct leader_call *call, struct error *error);
/* False if the method is not that call's reply. */
bool leader_read_answer(const struct leader_call *call, amqp_method_t method,
                        struct leader_answer *answer);

#endif
