/* The queue is read from its head, so that what is not acked goes back in order. A quorum queue
 * returns messages consumer by consumer, and takes each basic.get for a consumer whose name is a
 * number: 1, 10, 11, 2. So messages are read in a few rounds, a consumer each. */
#include "broker/consume/dead_letters.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "broker/amqp/fields.h"
#include "broker/consume/ack_proof.h"
#include "broker/consume/assembler.h"
#include "broker/publish/parked.h"
#include "broker/publish/publisher.h"
#include "broker/topology/topology.h"
#include "common/os/clock.h"

#define ROUND 5000
/* Looking at a message counts as a delivery. This near the limit, a fresh copy replaces the
 * message. */
#define LOOKS_IN_HAND 5
/* For the broker to take messages back. */
#define RETURN_TIME (100 * MILLISECOND)
#define LONGEST_RETURN (2 * SECOND)

struct copied {
    uint64_t tag;
    bool chosen;
};

struct walker {
    const struct dead_walk *walk;
    const char *queue;
    struct link link;
    struct assembler assembler;
    struct queue_state state;

    uint32_t consumers; /* Made so far. */
    char tag[24];       /* Of the last of them. */
    bool in_round, has_acked;
    size_t awaited;     /* Of the round's messages. */
    struct buffer acks; /* Tags that wait for the end of the round. */

    struct publisher publisher;
    struct buffer copies; /* A struct copied for each in the publisher's group. */
    bool refreshing;      /* Every message that stays is replaced by a fresh copy. */
    bool among_returned;  /* The last message had been looked at before. */
    size_t limit, seen, chosen, finished;
};

/* Each consumer has a lower priority than the last, so that they fill up in turn. */
static bool subscribe(struct walker *walker, size_t count, struct error *error)
{
    walker->consumers++;
    snprintf(walker->tag, sizeof(walker->tag), "bulkhop-%08" PRIu32, walker->consumers);
    const struct link_consumer consumer = {.queue = walker->queue,
                                           .tag = walker->tag,
                                           .prefetch = (uint16_t)count,
                                           .argument =
                                               fields_priority(-(int32_t)walker->consumers)};
    return link_subscribe(&walker->link, CHANNEL_MAIN, &consumer, error);
}

static bool begin_round(struct walker *walker, size_t count, struct error *error)
{
    assert(count > 0 && count <= ROUND && !walker->in_round); /* 0 would mean no limit. */
    walker->awaited = count;
    walker->in_round = subscribe(walker, count, error);
    return walker->in_round;
}

/* The caller owns the message. NULL on failure, or after broker.timeout. */
static struct message *next_message(struct walker *walker, struct error *error)
{
    struct message *message = NULL;
    for (amqp_frame_t frame; message == NULL; message = assembler_add(&walker->assembler, &frame)) {
        if (!link_await(&walker->link, &frame, error)) {
            error_prefix(error, "%s has stopped delivering, or something else took messages",
                         walker->queue);
            return NULL;
        }
    }
    walker->awaited--;
    return message;
}

/* Sent at once, the ack would make room for a message out of turn. */
static void ack_later(struct walker *walker, uint64_t tag)
{
    buffer_append_item(&walker->acks, &tag, sizeof(tag));
}

static bool send_acks(struct walker *walker, struct error *error)
{
    struct link *link = &walker->link;
    const uint64_t *tags = (const void *)walker->acks.data;
    const size_t count = walker->acks.size / sizeof(*tags);
    walker->acks.size = 0;
    walker->has_acked |= count > 0;
    for (size_t i = 0; i < count; i++)
        if (!link_check_status(link, amqp_basic_ack(link->amqp, CHANNEL_MAIN, tags[i], 0), error))
            return false;
    return true;
}

/* Skips what is left of the round, and sends its acks. */
static bool end_round(struct walker *walker, struct error *error)
{
    amqp_basic_cancel_t cancel = {.consumer_tag = amqp_cstring_bytes(walker->tag)};
    walker->in_round = false;
    for (struct message *message; walker->awaited > 0; free(message))
        if ((message = next_message(walker, error)) == NULL)
            return false;
    return link_call(&walker->link, CHANNEL_MAIN, AMQP_BASIC_CANCEL_METHOD, &cancel, error) &&
           send_acks(walker, error);
}

/* Each subscription is a committed call. The first is not trusted as one: a consumer's own call
 * also begins by only hearing the leader. */
static bool await_acks(struct walker *walker, struct error *error)
{
    struct ack_proof proof;
    ack_proof_assume_worst(&proof);
    for (bool committed = false; proof.proven < proof.sent; committed = true) {
        ack_proof_on_call(&proof, clock_now());
        if (!subscribe(walker, 1, error))
            return false;
        ack_proof_on_answer(&proof, true, committed, clock_now());
    }
    return true;
}

/* Returns all that is not acked to the queue, once the close cannot lose an ack. */
static bool give_back(struct walker *walker, struct error *error)
{
    if (!walker->link.channel_is_open[CHANNEL_MAIN])
        return (!walker->has_acked && walker->acks.size == 0) || FAIL(error, "the channel is lost");
    const bool good = (!walker->in_round || end_round(walker, error)) &&
                      (!walker->has_acked || await_acks(walker, error));
    link_close_channel(&walker->link, CHANNEL_MAIN);
    walker->has_acked = false;
    return good;
}

/* An original is acked only once its copy is confirmed. */
static bool confirm_copies(struct walker *walker, struct error *error)
{
    const struct copied *copies = (const void *)walker->copies.data;
    const size_t count = walker->copies.size / sizeof(*copies);
    const bool all = count == 0 || publisher_confirm(&walker->publisher, error);
    walker->copies.size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!publisher_confirmed(&walker->publisher, i))
            continue;
        ack_later(walker, copies[i].tag);
        walker->finished += copies[i].chosen;
    }
    publisher_begin_group(&walker->publisher);
    return all;
}

static bool copy(struct walker *walker, const struct message *message, bool replay,
                 struct error *error)
{
    const struct dead_walk *walk = walker->walk;
    const struct queue_settings *queue = walk->queue;
    struct buffer added = {0};
    const char *without = replay ? walk->change_headers(walk->context, message, &added) : NULL;
    const struct outgoing outgoing = {
        .exchange = "",
        .routing_key = text_of(replay ? queue->name : queue->dead_queue),
        .body = message_body(message),
        .properties = message_properties(message),
        .without = without,
        .attributes = buffer_text(&added),
    };
    const bool sent = publisher_open(&walker->publisher, error) &&
                      publisher_send(&walker->publisher, &outgoing, error);
    buffer_free(&added);
    if (!sent)
        return false;
    buffer_append_item(&walker->copies, &(struct copied){.tag = message->tag, .chosen = replay},
                       sizeof(struct copied));
    return !publisher_group_is_full(&walker->publisher) || confirm_copies(walker, error);
}

/* A ready-made dead-letter queue may serve several queues. */
static bool is_chosen(const struct walker *walker, const struct message *message)
{
    const struct dead_walk *walk = walker->walk;
    const struct attribute queue = message_attribute(message, ATTRIBUTE_HEADER, TEXT(PARKED_QUEUE));
    return walker->chosen < walker->limit &&
           (queue.type == JSON_ABSENT || text_is(queue.value, walk->queue->name)) &&
           walk->chooses(walk->context, message);
}

static bool handle(struct walker *walker, const struct message *message, struct error *error)
{
    const struct dead_walk *walk = walker->walk;
    const bool chosen = is_chosen(walker, message);
    if (walker->seen++ == 0) /* The oldest has been looked at most. */
        walker->refreshing =
            walker->state.delivery_limit > 0 && message->delivery_count > 0 &&
            (uint64_t)message->delivery_count + LOOKS_IN_HAND >= walker->state.delivery_limit;
    walker->among_returned = message->redelivered;
    walker->chosen += chosen;
    if (chosen && walk->visit != NULL && !walk->visit(walk->context, message))
        walker->limit = walker->chosen;
    if (chosen && walk->fate == DEAD_REPLAY)
        return copy(walker, message, true, error);
    walker->finished += chosen;
    if (chosen && walk->fate == DEAD_PURGE) {
        ack_later(walker, message->tag);
        return true;
    }
    return !walker->refreshing || copy(walker, message, false, error);
}

static bool walk_round(struct walker *walker, size_t count, struct error *error)
{
    bool good = begin_round(walker, count, error);
    for (size_t i = 0; good && i < count; i++) {
        struct message *message = next_message(walker, error);
        good = message != NULL && handle(walker, message, error);
        free(message);
    }
    return good && confirm_copies(walker, error) && end_round(walker, error);
}

/* A walk stops at the count that it began with, since a replayed message may be parked again. Past
 * --limit, it still reads all that an earlier walk returned. If 1-9 were returned, and this walk
 * took and returned only 1-3, a quorum queue would then have 4-9, 1-3. */
static bool walk_messages(struct walker *walker, struct error *error)
{
    const size_t total = walker->state.ready;
    while (walker->seen < total &&
           (walker->chosen < walker->limit || walker->among_returned || walker->refreshing)) {
        const size_t most = walker->seen == 0 ? SMALLER(walker->limit, ROUND) : ROUND;
        if (!walk_round(walker, SMALLER(most, total - walker->seen), error))
            return false;
    }
    return true;
}

/* The message that the count took would go back behind those that an earlier walk returned. So the
 * rest are taken too, and follow it. */
static bool count_hidden(struct walker *walker, struct queue_state *counts, struct error *error)
{
    struct link *link = &walker->link;
    if (!count_by_getting(link, walker->queue, counts, error) || !counts->counted)
        return FAIL_IN(error, "cannot tell what the queue %s holds", walker->queue);
    for (size_t taken = 1; taken < counts->ready; taken += ROUND)
        if (!begin_round(walker, SMALLER(counts->ready - taken, ROUND), error) ||
            !end_round(walker, error))
            return false;
    link_close_channel(link, CHANNEL_SPARE);
    clock_sleep(RETURN_TIME);
    const bool good = give_back(walker, error);
    clock_sleep(RETURN_TIME);
    return good;
}

static bool count_parked(struct walker *walker, struct error *error)
{
    struct queue_state counts;
    const struct dead_queue dead = topology_dead_queue_of(walker->walk->queue);
    if (!topology_prepare_dead(&walker->link, &dead, false, &walker->state, error) ||
        !count_queue(&walker->link, walker->queue, &counts, error) ||
        (counts.hidden && !count_hidden(walker, &counts, error)))
        return false;
    walker->state.ready = counts.ready;
    return true;
}

/* A quorum queue takes messages back only some time after the close, and the next walk would stop
 * short of them. They may never come, if something else has taken them. */
static void await_return(struct walker *walker)
{
    const size_t left =
        walker->state.ready - (walker->walk->fate != DEAD_KEEP ? walker->finished : 0);
    const int64_t deadline = clock_now() + LONGEST_RETURN;
    struct queue_state state = {0};
    struct error ignored;
    while (left > 0 && topology_look(&walker->link, walker->queue, &state, &ignored) &&
           !state.hidden && state.ready < left && clock_now() < deadline)
        clock_sleep(RETURN_TIME / 10);
    if (state.hidden)
        clock_sleep(RETURN_TIME);
}

bool dead_letters_walk(const struct dead_walk *walk, size_t *count, struct error *error)
{
    const struct settings *settings = walk->settings;
    struct walker walker = {
        .walk = walk,
        .limit = walk->limit,
        .queue = walk->queue->dead_queue,
        .link = {.settings = &settings->broker, .name = "bulkhop dead"},
        .publisher = {.link = {.settings = &settings->broker,
                               .name = "bulkhop dead",
                               .publishes = true},
                      .log = &settings->log},
    };
    struct link *link = &walker.link;
    struct error cause;
    bool good = link_connect(link, error) &&
                (walk->fate != DEAD_REPLAY ||
                 rebuilding_forbid(link, walk->queue->group, &settings->log, error)) &&
                count_parked(&walker, error) && walk_messages(&walker, error);
    if (!give_back(&walker, &cause))
        good = FAIL(error, "%s; some of these may still be in %s", good ? cause.text : error->text,
                    walker.queue);
    if (good)
        await_return(&walker);
    publisher_close(&walker.publisher);
    link_close(link);
    assembler_clear(&walker.assembler);
    buffer_free(&walker.acks);
    buffer_free(&walker.copies);
    *count = walker.finished;
    return good;
}
