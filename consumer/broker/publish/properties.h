/* The AMQP properties of an outgoing message. */
#ifndef BROKER_PUBLISH_PROPERTIES_H
#define BROKER_PUBLISH_PROPERTIES_H

#include "broker/amqp/link.h"

/* Every message goes out persistent and mandatory. */
struct outgoing {
    const char *exchange;
    struct text routing_key;
    struct text body;
    /* Optional: a delivery's own, less what would harm a copy (expiration, user_id, CC). */
    struct text properties;
    const char
        *without; /* Optional: the headers in `properties` to leave out, separated by blanks. */
    struct text attributes;  /* Headers and properties to set. */
    const uint8_t *priority; /* Optional. */
};

/* The result borrows from `outgoing` and `pool`, and fits in a frame. */
bool properties_build(const struct outgoing *outgoing, size_t frame_max, amqp_pool_t *pool,
                      amqp_basic_properties_t *properties, struct error *error);

#endif
