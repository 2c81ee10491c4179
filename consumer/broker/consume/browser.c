#include "broker/consume/browser.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "broker/amqp/fields.h"

/* Each consumer has a lower priority than the last, so that they fill up in turn. */
static bool subscribe(struct browser *browser, size_t count, struct error *error)
{
    browser->consumers++;
    snprintf(browser->tag, sizeof(browser->tag), "bulkhop-%08" PRIu32, browser->consumers);
    const struct link_consumer consumer = {.queue = browser->queue,
                                           .tag = browser->tag,
                                           .prefetch = (uint16_t)count,
                                           .argument =
                                               fields_priority(-(int32_t)browser->consumers)};
    return link_subscribe(&browser->link, CHANNEL_MAIN, &consumer, error);
}

bool browser_begin_round(struct browser *browser, size_t count, struct error *error)
{
    assert(count > 0 && count <= BROWSER_ROUND && !browser->in_round); /* 0 would mean no limit. */
    browser->awaited = count;
    browser->in_round = subscribe(browser, count, error);
    return browser->in_round;
}

struct message *browser_next(struct browser *browser, struct error *error)
{
    struct message *message = NULL;
    for (amqp_frame_t frame; message == NULL;
         message = assembler_add(&browser->assembler, &frame)) {
        if (!link_await(&browser->link, &frame, error)) {
            error_prefix(error, "%s has stopped delivering, or something else took messages",
                         browser->queue);
            return NULL;
        }
    }
    browser->awaited--;
    return message;
}

/* Sent at once, the ack would make room for a message out of turn. */
void browser_ack(struct browser *browser, uint64_t tag)
{
    buffer_append_item(&browser->acks, &tag, sizeof(tag));
}

static bool send_acks(struct browser *browser, struct error *error)
{
    struct link *link = &browser->link;
    const uint64_t *tags = (const void *)browser->acks.data;
    const size_t count = browser->acks.size / sizeof(*tags);
    browser->acks.size = 0;
    browser->has_acked |= count > 0;
    for (size_t i = 0; i < count; i++)
        if (!link_check_status(link, amqp_basic_ack(link->amqp, CHANNEL_MAIN, tags[i], 0), error))
            return false;
    return true;
}

bool browser_end_round(struct browser *browser, struct error *error)
{
    amqp_basic_cancel_t cancel = {.consumer_tag = amqp_cstring_bytes(browser->tag)};
    browser->in_round = false;
    for (struct message *message; browser->awaited > 0; free(message))
        if ((message = browser_next(browser, error)) == NULL)
            return false;
    return link_call(&browser->link, CHANNEL_MAIN, AMQP_BASIC_CANCEL_METHOD, &cancel, error) &&
           send_acks(browser, error);
}

/* A close loses the acks that the channel still keeps back. Each subscription waits for the leader:
 * by the end of the second, the acks have left the channel, and the third follows them. */
bool browser_finish(struct browser *browser, struct error *error)
{
    if (!browser->link.channel_is_open[CHANNEL_MAIN])
        return (!browser->has_acked && browser->acks.size == 0) ||
               FAIL(error, "the channel is lost");
    bool good = !browser->in_round || browser_end_round(browser, error);
    for (int calls = 0; good && browser->has_acked && calls < 3; calls++)
        good = subscribe(browser, 1, error);
    link_close_channel(&browser->link, CHANNEL_MAIN);
    browser->has_acked = false;
    return good;
}

void browser_close(struct browser *browser)
{
    link_close(&browser->link);
    assembler_clear(&browser->assembler);
    buffer_free(&browser->acks);
}
