#include "broker/consumer.h"

#include <assert.h>

#include "broker/fields.h"
#include "common/clock.h"

/* A quorum queue takes messages back a moment after their channel has closed. Unless it has a
 * single active consumer, a new channel could get newer messages first. */
#define RETURN_TIME (100 * MILLISECOND)

static bool needs_care_for_order(const struct consumer *consumer)
{
    return consumer->queue->ordered && consumer->queue->use == USE_DECLARED && !consumer->state.own;
}

static bool declare(struct consumer *consumer, struct error *error)
{
    const uint32_t others = consumer->state.consumers;
    struct queue_state state, dead;
    if (!topology_queue(&consumer->link, consumer->queue, true, &state, error))
        return false;
    if (!state.own && state.consumers > others && clock_now() < consumer->ghost_until)
        return FAIL(error, "waiting for the broker to notice that the last connection is gone");
    consumer->state = state;
    if (!topology_dead_queue(&consumer->link, consumer->queue, true, &dead, error))
        LOG(consumer->log, LOG_WARN, "nothing can be parked yet",
            FIELD_STRING("error", error->text));
    link_close_channel(&consumer->link, CHANNEL_SPARE);
    return true;
}

static bool connect_to_queue(struct consumer *consumer, struct error *error)
{
    const struct queue_settings *queue = consumer->queue;
    if (!link_connect(&consumer->link, error))
        return false;
    if (queue->use == USE_DECLARED)
        return declare(consumer, error);
    consumer->state.delivery_limit = (uint32_t)queue->delivery_limit;
    return queue->use != USE_AS_LOCK || topology_lock(&consumer->link, queue->name, error);
}

static amqp_field_value_t stream_position(const struct consumer *consumer)
{
    const struct stream_start *start = consumer->queue->stream_start;
    if (consumer->resume_offset > 0 || start->kind == STREAM_AT_OFFSET)
        return (amqp_field_value_t){
            AMQP_FIELD_KIND_I64,
            {.i64 = consumer->resume_offset > 0 ? consumer->resume_offset : start->value}};
    if (start->kind == STREAM_AT_TIME)
        return (amqp_field_value_t){AMQP_FIELD_KIND_TIMESTAMP, {.u64 = (uint64_t)start->value}};
    return fields_value(JSON_STRING, TEXT("next"));
}

static void consume(struct consumer *consumer)
{
    const struct queue_settings *queue = consumer->queue;
    amqp_table_entry_t argument = {amqp_cstring_bytes("x-priority"),
                                   {AMQP_FIELD_KIND_I64, {.i64 = queue->priority}}};
    if (queue->stream_start != NULL)
        argument = (amqp_table_entry_t){amqp_cstring_bytes(STREAM_OFFSET_HEADER),
                                        stream_position(consumer)};
    amqp_basic_consume(
        consumer->link.amqp, CHANNEL_MAIN, amqp_cstring_bytes(queue->name), amqp_empty_bytes, 0, 0,
        0, (amqp_table_t){queue->priority != 0 || queue->stream_start != NULL, &argument});
}

bool consumer_subscribe(struct consumer *consumer, struct error *error)
{
    struct link *link = &consumer->link;
    if (link->amqp == NULL && !connect_to_queue(consumer, error))
        return false;
    if (needs_care_for_order(consumer))
        clock_sleep(consumer->quiet_until - clock_now());
    if (!link_use_channel(link, CHANNEL_MAIN, error))
        return false;
    amqp_basic_qos(link->amqp, CHANNEL_MAIN, 0, (uint16_t)consumer->queue->prefetch, 0);
    if (!link_call_succeeded(link, CHANNEL_MAIN, error))
        return false;
    consume(consumer);
    consumer->consuming = link_call_succeeded(link, CHANNEL_MAIN, error);
    return consumer->consuming;
}

static enum consumer_read read_method(struct consumer *consumer, amqp_method_t method,
                                      uint32_t *depth, struct error *error)
{
    if (method.id == AMQP_BASIC_DELIVER_METHOD) {
        const amqp_basic_deliver_t *deliver = method.decoded;
        assembler_begin(&consumer->assembler, deliver->delivery_tag, deliver->redelivered,
                        deliver->exchange, deliver->routing_key);
    } else if (method.id == AMQP_QUEUE_DECLARE_OK_METHOD) {
        *depth = ((const amqp_queue_declare_ok_t *)method.decoded)->message_count;
        return CONSUMER_DEPTH;
    } else if (method.id == AMQP_BASIC_CANCEL_METHOD) {
        error_set(error, "the broker cancelled the consumer; the queue may have been deleted");
        return CONSUMER_FAILED;
    }
    return CONSUMER_NOTHING;
}

enum consumer_read consumer_read(struct consumer *consumer, struct message **message,
                                 uint32_t *depth, struct error *error)
{
    amqp_frame_t frame;
    enum link_read outcome;
    while ((outcome = link_read(&consumer->link, &frame, error)) == LINK_FRAME) {
        if (frame.frame_type == AMQP_FRAME_METHOD) {
            const enum consumer_read found =
                read_method(consumer, frame.payload.method, depth, error);
            if (found != CONSUMER_NOTHING)
                return found;
        } else if ((*message = assembler_add(&consumer->assembler, &frame)) != NULL) {
            if (consumer->queue->stream_start != NULL && (*message)->tag == 1)
                consumer->first_offset = message_stream_offset(*message);
            return CONSUMER_MESSAGE;
        }
    }
    return outcome == LINK_FAILED ? CONSUMER_FAILED : CONSUMER_NOTHING;
}

bool consumer_ack(struct consumer *consumer, uint64_t tag, bool multiple, struct error *error)
{
    struct link *link = &consumer->link;
    assert(tag != 0); /* That would ack everything. */
    /* A stream keeps no position. Its offsets can have gaps, so this errs towards repeating. */
    if (multiple && consumer->queue->stream_start != NULL)
        consumer->resume_offset = consumer->first_offset + (int64_t)tag;
    return link_check_status(link, amqp_basic_ack(link->amqp, CHANNEL_MAIN, tag, multiple), error);
}

bool consumer_requeue(struct consumer *consumer, uint64_t tag, struct error *error)
{
    struct link *link = &consumer->link;
    return link_check_status(link, amqp_basic_nack(link->amqp, CHANNEL_MAIN, tag, 1, 1), error);
}

bool consumer_ask_depth(struct consumer *consumer, struct error *error)
{
    struct link *link = &consumer->link;
    amqp_queue_declare_t question = {.queue = amqp_cstring_bytes(consumer->queue->name),
                                     .passive = 1};
    return link_check_status(
        link, amqp_send_method(link->amqp, CHANNEL_MAIN, AMQP_QUEUE_DECLARE_METHOD, &question),
        error);
}

bool consumer_send_heartbeat(struct consumer *consumer, struct error *error)
{
    const amqp_frame_t heartbeat = {.frame_type = AMQP_FRAME_HEARTBEAT};
    return link_check_status(&consumer->link, amqp_send_frame(consumer->link.amqp, &heartbeat),
                             error);
}

void consumer_unsubscribe(struct consumer *consumer)
{
    link_close_channel(&consumer->link, CHANNEL_MAIN);
    assembler_clear(&consumer->assembler);
    if (consumer->consuming && consumer->link.amqp == NULL && needs_care_for_order(consumer))
        consumer->ghost_until =
            clock_now() + 3 * LARGER(consumer->link.settings->heartbeat, SECOND);
    consumer->quiet_until = clock_now() + RETURN_TIME;
    consumer->consuming = false;
}

void consumer_disconnect(struct consumer *consumer)
{
    consumer_unsubscribe(consumer);
    link_close(&consumer->link);
}
