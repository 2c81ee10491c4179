/* Consuming one queue over one link, with blocking calls. subscription.h puts it on a thread. */
#ifndef BROKER_CONSUME_CONSUMER_H
#define BROKER_CONSUME_CONSUMER_H

#include "broker/consume/ack_proof.h"
#include "broker/consume/assembler.h"
#include "broker/topology/leader.h"
#include "broker/topology/terms.h"

enum consumer_fault {
    FAULT_TRANSIENT, /* Subscribing again may help. */
    FAULT_TIMED_OUT, /* The broker's consumer timeout. Subscribing again may help too. */
    FAULT_FINAL,     /* The queue can never be consumed. */
};

/* What the next channel on a queue must know of the last one. Zeroed if there was none. */
struct last_channel {
    uint32_t others;       /* The queue's consumers before that channel subscribed. */
    int64_t lingers_until; /* Until then, the broker may still count it as a consumer. */
};

/* Fill in `terms`, `log` and the link's settings, and zero the rest. */
struct consumer {
    struct subscription_terms terms;
    const struct log *log;
    struct link link;
    struct assembler assembler;
    struct queue_state state;  /* As it was on connecting. */
    enum consumer_fault fault; /* Of the last failure. */
    bool consuming;
    size_t unacked; /* Deliveries on this channel. */
    bool has_acked;
    struct ack_proof proof;

    struct leader_call call;
    bool calling;
    bool spare_follows;   /* A spare consumer is to follow, once the leader has answered. */
    int64_t silent_since; /* Since when a call has waited for the leader in vain; or 0. */

    struct last_channel last;
    int64_t first_offset, resume_offset; /* In a stream: this channel's, and the next one's. */
};

enum consumer_read {
    CONSUMER_NOTHING,
    CONSUMER_MESSAGE,
    CONSUMER_ANSWER,
    CONSUMER_FAILED,
};

/* Connects and declares if need be. After any failure here, call consumer_disconnect. */
bool consumer_subscribe(struct consumer *consumer, struct error *error);
/* Only declares, and leaves the consumer disconnected. */
bool consumer_declare(struct consumer *consumer, struct error *error);
/* Never waits. The caller owns the message. Reading fails once the leader has left a call
 * unanswered for broker.timeout. */
enum consumer_read consumer_read(struct consumer *consumer, struct message **message,
                                 struct leader_answer *answer, struct error *error);
/* `count` is how many messages the ack or nack covers. */
bool consumer_ack(struct consumer *consumer, uint64_t tag, bool multiple, size_t count,
                  struct error *error);
bool consumer_requeue(struct consumer *consumer, uint64_t tag, size_t count, struct error *error);
/* Not while `calling`. The answer comes from consumer_read, behind the deliveries on their way. */
bool consumer_call_leader(struct consumer *consumer, int64_t asked_at, struct error *error);
/* Waits until every ack is proven, since closing the channel can lose the others. Messages that are
 * delivered meanwhile are left unacked. */
bool consumer_await_acks(struct consumer *consumer, struct error *error);
void consumer_unsubscribe(struct consumer *consumer);
/* Awaits the acks and unsubscribes. If `state->counted`, it then says whether any is ready. */
bool consumer_close_and_count(struct consumer *consumer, struct queue_state *state,
                              struct error *error);
void consumer_disconnect(struct consumer *consumer);

#endif
