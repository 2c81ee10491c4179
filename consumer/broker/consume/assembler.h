/* Builds messages from frames as they come. rabbitmq-c's own calls for this block in mid-body. */
#ifndef BROKER_CONSUME_ASSEMBLER_H
#define BROKER_CONSUME_ASSEMBLER_H

#include "broker/amqp/link.h"
#include "model/message.h"

/* A zeroed assembler is ready. */
struct assembler {
    uint64_t tag;
    bool redelivered;
    struct buffer exchange, routing_key, attributes;
    struct message *message;
    size_t filled;
};

/* Takes any frame. Returns the message, which the caller owns, once it is whole. */
struct message *assembler_add(struct assembler *assembler, const amqp_frame_t *frame);
/* Drops any unfinished message. The assembler can be used again. */
void assembler_clear(struct assembler *assembler);

#endif
