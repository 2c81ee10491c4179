#include "broker/consume/ack_proof.h"

#include "common/base/duration.h"
#include "common/base/memory.h"

/* A leader that answers is taken to have applied an ack after so long. */
#define GRACE (500 * MILLISECOND)

void ack_proof_on_ack(struct ack_proof *proof)
{
    proof->sent++;
}

void ack_proof_on_call(struct ack_proof *proof, int64_t now)
{
    if (proof->sent - proof->applied <= proof->few)
        proof->freed = proof->sent;
    if (proof->timed <= proof->applied) {
        proof->timed = proof->sent;
        proof->timed_at = now;
    }
    proof->called_at = now;
    proof->sent_before_call = proof->sent;
    proof->freed_before_call = proof->freed;
}

static void note_applied(struct ack_proof *proof, uint64_t ack)
{
    proof->applied = LARGER(proof->applied, ack);
    proof->proven = LARGER(proof->proven, ack);
}

void ack_proof_on_answer(struct ack_proof *proof, bool heard, bool committed, int64_t now)
{
    if (!heard) {
        proof->timed_at = now;
        return;
    }
    proof->proven = LARGER(proof->proven, proof->freed_before_call);
    if (committed) {
        note_applied(proof, proof->freed_before_call);
        proof->freed = proof->sent_before_call;
    }
    if (proof->called_at >= proof->timed_at + GRACE)
        note_applied(proof, proof->timed);
}

void ack_proof_on_full(struct ack_proof *proof)
{
    note_applied(proof, proof->sent);
}

void ack_proof_assume_worst(struct ack_proof *proof)
{
    *proof = (struct ack_proof){.few = 0, .sent = 1};
}
