/* Tells anyone with only the broker that a queue is being copied for a rebuild: the exchange
 * `<queue>.rebuilding` exists while any catch-up queue is bound to it. Nothing is published there.
 */
#ifndef BROKER_TOPOLOGY_REBUILDING_H
#define BROKER_TOPOLOGY_REBUILDING_H

#include "broker/amqp/link.h"

bool rebuilding_announce(struct link *link, const char *queue, const char *copy,
                         struct error *error);

/* Once the copy is deleted. The rebuild of another index may keep the exchange. */
bool rebuilding_withdraw(struct link *link, const char *queue, struct error *error);

/* Fails during a rebuild, which would miss a message sent straight to the queue. */
bool rebuilding_forbid(struct link *link, const char *queue, const struct log *log,
                       struct error *error);

#endif
