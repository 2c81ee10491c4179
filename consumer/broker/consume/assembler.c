#include "broker/consume/assembler.h"

#include <stdlib.h>

#include "broker/amqp/fields.h"
#include "broker/consume/route.h"

static void begin(struct assembler *assembler, const amqp_basic_deliver_t *deliver)
{
    assembler->tag = deliver->delivery_tag;
    assembler->redelivered = deliver->redelivered;
    assembler->exchange.size = assembler->routing_key.size = 0;
    buffer_append(&assembler->exchange, text_of_bytes(deliver->exchange));
    buffer_append(&assembler->routing_key, text_of_bytes(deliver->routing_key));
}

static uint32_t read_count(const struct message *message, const char *header)
{
    int64_t count = 0;
    text_to_integer(message_header(message, header), &count);
    return count < 0 ? 0 : (uint32_t)SMALLER(count, UINT32_MAX);
}

/* A queue passes on the publisher's own header unless it writes one of that name. A false count of
 * returns would reorder writes. A false delivery count can at worst park a message, while one that
 * is overlooked can lose it, so that one is believed where the queue's type is unknown. */
static void read_counts(enum counting counting, struct message *message)
{
    if (!message->redelivered || counting == COUNTING_NOTHING)
        return;
    message->delivery_count = read_count(message, "x-delivery-count");
    const uint32_t acquired =
        counting == COUNTING_ACQUISITIONS ? read_count(message, "x-acquired-count") : 0;
    if (counting != COUNTING_UNKNOWN)
        message->returns = acquired > 0 ? acquired : message->delivery_count;
    if (acquired > 0)
        message->delivery_count = SMALLER(message->delivery_count, acquired);
}

static void add_header(struct assembler *assembler, const amqp_frame_t *frame)
{
    const amqp_basic_properties_t *properties = frame->payload.properties.decoded;
    struct buffer *attributes = &assembler->attributes;
    attributes->size = 0;
    fields_to_attributes(properties, attributes);
    struct route route = {.exchange = buffer_text(&assembler->exchange),
                          .routing_key = buffer_text(&assembler->routing_key)};
    if (properties->_flags & AMQP_BASIC_HEADERS_FLAG)
        route = route_find_first(route, properties->headers, assembler->home);
    attribute_append_string(attributes, ATTRIBUTE_ROUTE, "exchange", route.exchange);
    attribute_append_string(attributes, ATTRIBUTE_ROUTE, "routing_key", route.routing_key);

    free(assembler->message);
    struct message *message = assembler->message =
        message_create(buffer_text(attributes), text_of_bytes(frame->payload.properties.raw),
                       frame->payload.properties.body_size);
    message->tag = assembler->tag;
    message->redelivered = assembler->redelivered;
    read_counts(assembler->counting, message);
    assembler->filled = 0;
}

struct message *assembler_add(struct assembler *assembler, const amqp_frame_t *frame)
{
    if (frame->frame_type == AMQP_FRAME_METHOD &&
        frame->payload.method.id == AMQP_BASIC_DELIVER_METHOD)
        begin(assembler, frame->payload.method.decoded);
    if (frame->frame_type == AMQP_FRAME_HEADER)
        add_header(assembler, frame);
    struct message *message = assembler->message;
    if (message == NULL)
        return NULL;
    if (frame->frame_type == AMQP_FRAME_BODY) {
        struct text fragment = text_of_bytes(frame->payload.body_fragment);
        fragment.size = SMALLER(fragment.size, message->body_size - assembler->filled);
        text_copy(message_body_space(message) + assembler->filled, fragment);
        assembler->filled += fragment.size;
    }
    if (assembler->filled < message->body_size)
        return NULL;
    assembler->message = NULL;
    return message;
}

void assembler_clear(struct assembler *assembler)
{
    buffer_free(&assembler->exchange);
    buffer_free(&assembler->routing_key);
    buffer_free(&assembler->attributes);
    free(assembler->message);
    *assembler = (struct assembler){0};
}
