/* Which broker a link has reached, and what follows from that. No I/O. */
#ifndef BROKER_PRODUCT_H
#define BROKER_PRODUCT_H

#include "common/text.h"

struct product {
    char shown[64];  /* Such as "RabbitMQ 4.2.5". */
    bool hands_over; /* A single active consumer yields to one of higher priority. */
    bool
        checks_arguments; /* It refuses a call whose argument is absurd, or does not fit a queue. */
    bool hashes_by_x_hash_on; /* Its consistent-hash exchange has only that argument. */
    bool rebuilds_rings;      /* After a restart, it may order a hash ring by the queues' names. */
};

/* From the broker's own name and version. Of an unknown one, nothing is assumed. */
struct product product_identify(struct text name, struct text version);

#endif
