/* Which broker a link has reached, and what follows from that. No I/O. */
#ifndef BROKER_AMQP_PRODUCT_H
#define BROKER_AMQP_PRODUCT_H

#include "common/base/text.h"

struct product {
    char shown[64];           /* Such as "RabbitMQ 4.2.5". */
    bool hands_over;          /* A single active consumer yields to one of higher priority. */
    bool checks_arguments;    /* An argument that is absurd, or unfit for a queue, is refused. */
    bool cancels_at_timeout;  /* A consumer timeout comes as basic.cancel. */
    bool counts_acquisitions; /* A quorum queue counts all returns only in x-acquired-count. */
    bool awaits_lost_nodes;   /* A quorum queue keeps a lost node's consumers for a minute. */
    bool may_forbid_quorum;   /* Some hosts raise an alarm if a quorum queue is declared. */
    bool hashes_by_x_hash_on; /* The consistent-hash exchange has only that argument. */
    bool rebuilds_rings;      /* A restart may reorder a consistent-hash exchange. */
};

/* From the broker's own name and version. Of an unknown broker, nothing is assumed. */
struct product product_identify(struct text name, struct text version);

#endif
