/* The headers of a parked message. Users have such messages stored: never rename one. */
#ifndef BROKER_PUBLISH_PARKED_H
#define BROKER_PUBLISH_PARKED_H

#define PARKED_REASON "bulkhop-reason"
#define PARKED_ERROR "bulkhop-error"
#define PARKED_TIME "bulkhop-time"
#define PARKED_QUEUE "bulkhop-queue"
/* These two are left out where they are not known. */
#define PARKED_INDEX "bulkhop-index"
#define PARKED_ID "bulkhop-id"
/* These two stay on a replayed message, so that the message maps as it first did. */
#define PARKED_EXCHANGE "bulkhop-exchange"
#define PARKED_ROUTING_KEY "bulkhop-routing-key"

/* What a replay takes off. */
#define PARKED_HEADERS                                                                             \
    PARKED_REASON " " PARKED_ERROR " " PARKED_TIME " " PARKED_QUEUE " " PARKED_INDEX " " PARKED_ID

#endif
