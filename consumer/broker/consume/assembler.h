/* Builds messages from frames as they come. rabbitmq-c's own calls for this block in mid-body. */
#ifndef BROKER_CONSUME_ASSEMBLER_H
#define BROKER_CONSUME_ASSEMBLER_H

#include "broker/amqp/link.h"
#include "model/message.h"

/* What a queue writes into the headers of a message that it delivers again. */
enum counting {
    COUNTING_UNKNOWN,
    COUNTING_NOTHING,
    COUNTING_DELIVERIES,   /* x-delivery-count */
    COUNTING_ACQUISITIONS, /* x-acquired-count, and x-delivery-count after some kinds of return. */
};

/* A zeroed assembler is ready. */
struct assembler {
    enum counting counting;
    const char *home; /* See route_find_first. */
    uint64_t tag;
    bool redelivered;
    struct buffer exchange, routing_key, attributes;
    struct message *message;
    size_t filled;
};

/* Takes any frame. Returns the message, which the caller owns, once it is whole. */
struct message *assembler_add(struct assembler *assembler, const amqp_frame_t *frame);
/* Drops any unfinished message. The assembler is then as if zeroed. */
void assembler_clear(struct assembler *assembler);

#endif
