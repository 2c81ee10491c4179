/* A queue to consume, with its exchange, bindings and shards. */
#ifndef BROKER_TOPOLOGY_LIVE_QUEUE_H
#define BROKER_TOPOLOGY_LIVE_QUEUE_H

#include "broker/topology/topology.h"

/* Fills in all of `state`. With `declare`, it makes what is missing, and fails if it cannot;
 * without, it changes nothing. broker.declare = false overrules it. */
bool live_queue_prepare(struct link *link, const struct queue_settings *queue, bool declare,
                        struct queue_state *state, struct error *error);

#endif
