/* Reading a queue from its head, so that what is not acked goes back in order. Blocking calls.
 *
 * A quorum queue returns messages consumer by consumer, and takes each basic.get for a consumer
 * whose name is a number: 1, 10, 11, 2. So messages are read in a few rounds, a consumer each. */
#ifndef BROKER_CONSUME_BROWSER_H
#define BROKER_CONSUME_BROWSER_H

#include "broker/consume/assembler.h"

/* Fill in `queue` and the link's settings, connect the link, and zero the rest. */
struct browser {
    struct link link;
    const char *queue;
    struct assembler assembler;
    uint32_t consumers; /* Made so far. */
    char tag[24];       /* Of the last of them. */
    bool in_round;
    size_t awaited;     /* Of the round's messages. */
    struct buffer acks; /* Tags that wait for the end of the round. */
    bool has_acked;
};

#define BROWSER_ROUND 5000

/* For at most BROWSER_ROUND messages. */
bool browser_begin_round(struct browser *browser, size_t count, struct error *error);
/* The round's next message, which the caller owns. NULL on failure, or after broker.timeout. */
struct message *browser_next(struct browser *browser, struct error *error);
void browser_ack(struct browser *browser, uint64_t tag);
/* Skips what is left of the round, and sends its acks. */
bool browser_end_round(struct browser *browser, struct error *error);
/* Waits until the broker has applied the acks, and gives the rest back. A new round may follow. */
bool browser_finish(struct browser *browser, struct error *error);
void browser_close(struct browser *browser);

#endif
