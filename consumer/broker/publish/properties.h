/* The AMQP properties of an outgoing message. */
#ifndef BROKER_PUBLISH_PROPERTIES_H
#define BROKER_PUBLISH_PROPERTIES_H

#include "broker/publish/publisher.h"

/* The result borrows from `outgoing` and `pool`, and fits in a frame. */
bool properties_build(const struct outgoing *outgoing, size_t frame_max, amqp_pool_t *pool,
                      amqp_basic_properties_t *properties, struct error *error);

#endif
