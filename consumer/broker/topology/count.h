/* Counting a queue's messages, for whoever acts on the result. Blocking calls. */
#ifndef BROKER_TOPOLOGY_COUNT_H
#define BROKER_TOPOLOGY_COUNT_H

#include "broker/topology/topology.h"

/* As topology_look, but this fails unless the queue is hidden or its leader has given the counts
 * within broker.timeout. */
bool count_queue(struct link *link, const char *name, struct queue_state *state,
                 struct error *error);

/* For a hidden queue: asks for a message, which goes back once the spare channel is closed. This
 * sets `counted` and `ready`, unless the queue has a single active consumer. */
bool count_by_getting(struct link *link, const char *name, struct queue_state *state,
                      struct error *error);

#endif
