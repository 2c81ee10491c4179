#include "live/markers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "broker/amqp/fields.h"
#include "broker/consume/assembler.h"
#include "model/marker.h"

/* A consumer that has just come may get the messages instead. */
#define DELIVERY_TIME SECOND

bool markers_send(struct runtime *runtime, const char *queue, const char *marker, uint8_t priority,
                  int64_t deadline, struct error *error)
{
    struct publisher *publisher = &runtime->publisher;
    if (!runtime_connect(runtime, error))
        return false;
    struct buffer header = {0};
    attribute_append_string(&header, ATTRIBUTE_HEADER, MARKER_HEADER, text_of(marker));
    const struct outgoing message = {.exchange = "",
                                     .routing_key = text_of(queue),
                                     .body = TEXT("{}"),
                                     .attributes = buffer_text(&header),
                                     .priority = &priority};
    publisher->deadline = SMALLER(deadline, clock_now() + runtime->settings->broker.timeout);
    publisher_begin_group(publisher);
    const bool good =
        publisher_send(publisher, &message, error) && publisher_confirm(publisher, error);
    buffer_free(&header);
    if (good)
        return true;
    link_drop(&publisher->link); /* An alarm would block an orderly close too. */
    publisher_close(publisher);
    return FAIL_IN(error, "cannot publish a marker to %s", queue);
}

const char *markers_send_new(struct runtime *runtime, const char *queue, uint8_t priority,
                             int64_t deadline, struct error *error)
{
    const char *marker =
        arena_format(&runtime->arena, "%s/%" PRId64, runtime->process, clock_wall());
    return markers_send(runtime, queue, marker, priority, deadline, error) ? marker : NULL;
}

bool markers_mark_end(struct runtime *runtime, const char *queue, int64_t deadline,
                      struct end_markers *markers, struct error *error)
{
    return (markers->high = markers_send_new(runtime, queue, MARKER_HIGH, deadline, error)) !=
               NULL &&
           (markers->low = markers_send_new(runtime, queue, MARKER_LOW, deadline, error)) != NULL;
}

static bool receive_markers(struct link *link, uint32_t count)
{
    const int64_t deadline = clock_now() + DELIVERY_TIME;
    struct assembler assembler = {0};
    struct error ignored;
    bool good = true;
    while (good && count > 0) {
        amqp_frame_t frame;
        const enum link_read outcome = link_read(link, &frame, &ignored);
        struct message *message = outcome == LINK_FRAME ? assembler_add(&assembler, &frame) : NULL;
        good = outcome != LINK_FAILED && clock_now() < deadline &&
               (message == NULL || marker_token(message).size > 0);
        count -= message != NULL;
        free(message);
        if (outcome == LINK_NOTHING)
            link_wait(link, WAIT_BRIEFLY, -1);
    }
    assembler_clear(&assembler);
    return good;
}

/* All are taken at once, so that they go back in order. A new channel's tags count from 1. */
void markers_withdraw(struct runtime *runtime, const char *queue, uint32_t count)
{
    struct link *link = &runtime->publisher.link;
    const struct link_consumer spare = {.queue = queue,
                                        .prefetch = (uint16_t)SMALLER(count, UINT16_MAX),
                                        .argument = fields_priority(SPARE_PRIORITY)};
    struct error ignored;
    link_close_channel(link, CHANNEL_SPARE);
    if (link_subscribe(link, CHANNEL_SPARE, &spare, &ignored) && receive_markers(link, count))
        link_check_status(link, amqp_basic_ack(link->amqp, CHANNEL_SPARE, count, 1), &ignored);
    link_close_channel(link, CHANNEL_SPARE);
}
