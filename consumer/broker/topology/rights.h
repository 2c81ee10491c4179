/* Finding out what the broker allows, without changing anything. Each fails with the broker's own
 * words if the right is missing. They find out by absurd calls, which an unknown broker might obey.
 * There, all but rights_may_publish just succeed. */
#ifndef BROKER_TOPOLOGY_RIGHTS_H
#define BROKER_TOPOLOGY_RIGHTS_H

#include "broker/amqp/link.h"

bool rights_may_consume(struct link *link, const char *queue, struct error *error);
/* These two are for a name that does not exist. */
bool rights_may_declare_queue(struct link *link, const char *queue, struct error *error);
bool rights_may_declare_exchange(struct link *link, const char *exchange, struct error *error);
bool rights_may_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error);
bool rights_may_publish(struct link *link, const char *exchange, const char *key,
                        struct error *error);

#endif
