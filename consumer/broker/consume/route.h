/* The exchange and routing key with which a message was first published. No I/O. */
#ifndef BROKER_CONSUME_ROUTE_H
#define BROKER_CONSUME_ROUTE_H

#include "broker/amqp/link.h"

/* The broker's record of each time that it dead-lettered a message, the latest first. */
#define DEATHS_HEADER "x-death"

struct route {
    struct text exchange, routing_key;
};

/* `last` is the route that the message was delivered with. The result borrows from both.
 * `home` is the exchange that the settings bind its queue to, or NULL. */
struct route route_find_first(struct route last, amqp_table_t headers, const char *home);

#endif
