/* The consistent-hash exchange that spreads a queue's messages over its shards. */
#ifndef BROKER_TOPOLOGY_SHARDS_H
#define BROKER_TOPOLOGY_SHARDS_H

#include "broker/topology/topology.h"

/* Fails if the broker has this queue with another number of shards, or none: a document's writes
 * would then lie in two queues, with no order between them. */
bool shards_check(struct link *link, const struct queue_settings *queue, struct error *error);
/* Declares all the shards of which `queue` is one, and their exchange, and binds that exchange. */
bool shards_declare(struct link *link, const struct queue_settings *queue, struct error *error);

#endif
