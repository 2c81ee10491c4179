/* Finding out what the broker allows, without changing anything. Each fails with the broker's own
 * words if the right is missing. */
#ifndef BROKER_RIGHTS_H
#define BROKER_RIGHTS_H

#include "broker/link.h"

bool rights_may_consume(struct link *link, const char *queue, struct error *error);
/* For a queue that does not exist. */
bool rights_may_declare(struct link *link, const char *queue, struct error *error);
/* Through the default exchange, as parking and replaying do. */
bool rights_may_publish(struct link *link, struct error *error);

#endif
