#include "broker/dead_letters.h"

#include <stdlib.h>

#include "broker/assembler.h"
#include "broker/parked.h"
#include "broker/publisher.h"
#include "broker/rebuilding.h"
#include "broker/topology.h"

/* Looking at a message counts as a delivery. This near a limit, it is replaced by a fresh copy. */
#define LOOKS_IN_HAND 5

struct copied {
    uint64_t tag;
    bool chosen;
};

struct walker {
    const struct dead_walk *walk;
    struct link link;
    struct assembler assembler;
    struct queue_state state;
    struct publisher publisher;
    struct buffer copies; /* A struct copied for each in the publisher's group. */
    bool refreshing;
    size_t chosen, finished;
};

/* Leaves `message` NULL if the queue is empty. */
static bool get_message(struct walker *walker, struct message **message, struct error *error)
{
    struct link *link = &walker->link;
    const amqp_rpc_reply_t reply = amqp_basic_get(
        link->amqp, CHANNEL_MAIN, amqp_cstring_bytes(walker->walk->queue->dead_queue), 0);
    if (!link_check_reply(link, CHANNEL_MAIN, reply, error))
        return false;
    if (reply.reply.id != AMQP_BASIC_GET_OK_METHOD)
        return true;
    const amqp_basic_get_ok_t *got = reply.reply.decoded;
    assembler_begin(&walker->assembler, got->delivery_tag, got->redelivered, got->exchange,
                    got->routing_key);
    for (amqp_frame_t frame; *message == NULL; *message = assembler_add(&walker->assembler, &frame))
        if (!link_await(link, &frame, error))
            return false;
    return true;
}

static bool ack(struct walker *walker, uint64_t tag, struct error *error)
{
    return link_check_status(&walker->link, amqp_basic_ack(walker->link.amqp, CHANNEL_MAIN, tag, 0),
                             error);
}

/* An original is acked only once its copy is confirmed. */
static bool settle_copies(struct walker *walker, struct error *error)
{
    const struct copied *copies = (const void *)walker->copies.data;
    const size_t count = walker->copies.size / sizeof(*copies);
    const bool all = count == 0 || publisher_confirm(&walker->publisher, error);
    walker->copies.size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!publisher_confirmed(&walker->publisher, i))
            continue;
        if (!ack(walker, copies[i].tag, error))
            return false;
        walker->finished += copies[i].chosen;
    }
    publisher_begin_group(&walker->publisher);
    return all;
}

static bool copy(struct walker *walker, const struct message *message, bool replay,
                 struct error *error)
{
    const struct queue_settings *queue = walker->walk->queue;
    const struct outgoing outgoing = {
        .exchange = "",
        .routing_key = text_of(replay ? queue->name : queue->dead_queue),
        .body = message_body(message),
        .properties = message_properties(message),
        .without = replay ? PARKED_REASON " " PARKED_ERROR " " PARKED_TIME " " PARKED_QUEUE : NULL,
    };
    if (!publisher_open(&walker->publisher, error) ||
        !publisher_send(&walker->publisher, &outgoing, error))
        return false;
    buffer_append_item(&walker->copies, &(struct copied){message->tag, replay},
                       sizeof(struct copied));
    return !publisher_group_is_full(&walker->publisher) || settle_copies(walker, error);
}

/* A ready-made dead-letter queue may serve several queues. */
static bool is_chosen(const struct walker *walker, const struct message *message)
{
    const struct dead_walk *walk = walker->walk;
    const struct attribute queue = message_attribute(message, ATTRIBUTE_HEADER, TEXT(PARKED_QUEUE));
    const struct attribute reason =
        message_attribute(message, ATTRIBUTE_HEADER, TEXT(PARKED_REASON));
    return walker->chosen < walk->limit &&
           (queue.type == JSON_ABSENT || text_is(queue.value, walk->queue->name)) &&
           (walk->reason == NULL || text_is(reason.value, walk->reason));
}

static bool handle(struct walker *walker, const struct message *message, struct error *error)
{
    const struct dead_walk *walk = walker->walk;
    const bool chosen = is_chosen(walker, message);
    walker->chosen += chosen;
    if (chosen && walk->visit != NULL)
        walk->visit(walk->context, message);
    if (chosen && walk->fate == DEAD_REPLAY)
        return copy(walker, message, true, error);
    walker->finished += chosen;
    if (chosen && walk->fate == DEAD_PURGE)
        return ack(walker, message->tag, error);
    return !walker->refreshing || copy(walker, message, false, error);
}

/* It stops at the count that it began with, since a replayed message may be parked again. Past the
 * limit, it still reads all that an earlier walk returned: a quorum queue would reorder them. */
static bool walk_messages(struct walker *walker, struct error *error)
{
    bool good = true, more = true;
    for (uint32_t seen = 0; good && more && seen < walker->state.ready; seen++) {
        struct message *message = NULL;
        if (!get_message(walker, &message, error))
            return false;
        if (message == NULL)
            break;
        if (seen == 0) /* The oldest has been looked at most. */
            walker->refreshing =
                walker->state.delivery_limit > 0 && message->delivery_count > 0 &&
                (uint64_t)message->delivery_count + LOOKS_IN_HAND >= walker->state.delivery_limit;
        good = handle(walker, message, error);
        more = walker->chosen < walker->walk->limit || message->redelivered || walker->refreshing;
        free(message);
    }
    return good && settle_copies(walker, error);
}

bool dead_letters_walk(const struct dead_walk *walk, size_t *count, struct error *error)
{
    const struct broker_settings *broker = &walk->settings->broker;
    struct walker walker = {
        .walk = walk,
        .link = {broker, "bulkhop dead", .publishes = false},
        .publisher = {.link = {broker, "bulkhop dead", .publishes = true},
                      .log = &walk->settings->log},
    };
    const bool good =
        link_connect(&walker.link, error) &&
        (walk->fate != DEAD_REPLAY || rebuilding_forbid(&walker.link, walk->queue->group, error)) &&
        topology_dead_queue(&walker.link, walk->queue, false, &walker.state, error) &&
        link_use_channel(&walker.link, CHANNEL_MAIN, error) && walk_messages(&walker, error);
    publisher_close(&walker.publisher);
    link_close(&walker.link);
    assembler_clear(&walker.assembler);
    buffer_free(&walker.copies);
    *count = walker.finished;
    return good;
}
