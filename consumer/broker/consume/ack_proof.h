/* Which of a channel's acks the queue has got, so that the end of the channel cannot lose them.
 * No I/O and no clock. Acks, nacks included, are numbered from 1 in the order of sending.
 *
 * AMQP never confirms an ack, but the queue's leader gets a channel's acks and calls in order. So
 * its answer proves the acks that had left the channel before the call. The trouble is that a
 * channel keeps acks back while many are under way to a quorum queue. Of 200 single acks, about 32
 * leave at once, and the rest when those are applied. One committed call then only frees the rest,
 * and it takes a second call to prove them.
 *
 * Not every queue can be given a committed call (see consumer.h). There, a full prefetch is proof,
 * since only an applied ack makes room for a delivery. Failing that, half a second has to do. */
#ifndef BROKER_CONSUME_ACK_PROOF_H
#define BROKER_CONSUME_ACK_PROOF_H

#include <stdbool.h>
#include <stdint.h>

/* RabbitMQ's own limit is 32, unless its quorum_commands_soft_limit is set. */
#define FEW_ACKS 24

/* Fill in `few`, and zero the rest. The members from `sent` on are the numbers of acks. */
struct ack_proof {
    uint64_t few;      /* With no more than so many under way, the channel keeps none back. */
    int64_t called_at; /* When the latest call began. */
    int64_t timed_at; /* Since when the acks up to `timed` have waited for a leader that answers. */
    uint64_t sent;
    uint64_t freed;   /* These have left the channel. */
    uint64_t proven;  /* The leader has got these. */
    uint64_t applied; /* These are no longer under way. */
    uint64_t sent_before_call, freed_before_call, timed;
};

void ack_proof_on_ack(struct ack_proof *proof);
/* One call at a time. `heard` and `committed` are as in struct leader_answer. */
void ack_proof_on_call(struct ack_proof *proof, int64_t now);
void ack_proof_on_answer(struct ack_proof *proof, bool heard, bool committed, int64_t now);
/* As many deliveries are unacked as the prefetch allows. */
void ack_proof_on_full(struct ack_proof *proof);
/* Forgets all that is known, and takes it that many acks are under way. This numbers the acks
 * anew, so it is only for a channel that is about to close. */
void ack_proof_assume_worst(struct ack_proof *proof);

#endif
