/* A queue to consume, with its exchange, bindings and shards. */
#ifndef BROKER_TOPOLOGY_LIVE_QUEUE_H
#define BROKER_TOPOLOGY_LIVE_QUEUE_H

#include "broker/topology/topology.h"

/* Fills in all of `state`. With `declare`, what is missing must be made; without, nothing changes.
 * broker.declare = false overrules `declare`. */
bool live_queue_prepare(struct link *link, const struct queue_settings *queue, bool declare,
                        struct queue_state *state, struct error *error);

#endif
