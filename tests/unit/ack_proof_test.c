#include "broker/consume/ack_proof.h"

#include "story.h"

static void ack(struct ack_proof *proof, int count)
{
    while (count-- > 0)
        ack_proof_on_ack(proof);
}

enum answer {
    UNHEARD,
    HEARD,
    COMMITTED
};

/* Returns the last ack that is proven after it. */
static uint64_t call(struct ack_proof *proof, enum answer answer, int64_t now)
{
    ack_proof_on_call(proof, now);
    ack_proof_on_answer(proof, answer != UNHEARD, answer == COMMITTED, now);
    return proof->proven;
}

TEST(one_answer_proves_a_few_acks_but_not_those_sent_after_the_call)
{
    struct ack_proof proof = {.few = FEW_ACKS};
    ack(&proof, FEW_ACKS);
    assert_int_equal(call(&proof, UNHEARD, 0), 0);
    ack_proof_on_call(&proof, 0);
    ack(&proof, 1);
    ack_proof_on_answer(&proof, true, true, 0);
    assert_int_equal(proof.proven, FEW_ACKS);
    assert_int_equal(call(&proof, COMMITTED, 0), FEW_ACKS + 1);
}

TEST(many_acks_take_two_committed_calls)
{
    struct ack_proof proof = {.few = FEW_ACKS};
    ack(&proof, 200);
    assert_int_equal(call(&proof, COMMITTED, 0), 0);
    ack(&proof, 200);
    assert_int_equal(call(&proof, COMMITTED, 0), 200);
    assert_int_equal(call(&proof, COMMITTED, 0), 400);
}

TEST(acks_that_the_leader_has_only_got_are_still_under_way)
{
    struct ack_proof proof = {.few = FEW_ACKS};
    ack(&proof, FEW_ACKS);
    assert_int_equal(call(&proof, HEARD, 0), FEW_ACKS);
    ack(&proof, 1);
    assert_int_equal(call(&proof, HEARD, 0), FEW_ACKS);
    assert_int_equal(call(&proof, HEARD, 0), FEW_ACKS);
    ack_proof_on_full(&proof);
    assert_int_equal(proof.proven, FEW_ACKS + 1);
}

TEST(time_proves_acks_only_while_the_leader_answers)
{
    struct ack_proof proof = {.few = FEW_ACKS};
    ack(&proof, 200);
    assert_int_equal(call(&proof, HEARD, 0), 0);
    assert_int_equal(call(&proof, UNHEARD, 400 * MILLISECOND), 0);
    ack(&proof, 200); /* Later acks do not start the time again. */
    assert_int_equal(call(&proof, HEARD, 899 * MILLISECOND), 0);
    assert_int_equal(call(&proof, HEARD, 900 * MILLISECOND), 200);
}

TEST(a_close_takes_no_short_cut)
{
    struct ack_proof proof = {.few = FEW_ACKS};
    ack(&proof, 1);
    assert_int_equal(call(&proof, HEARD, 0), 1);
    ack_proof_assume_worst(&proof);
    assert_true(call(&proof, COMMITTED, SECOND) < proof.sent);
    assert_int_equal(call(&proof, COMMITTED, SECOND), proof.sent);
}

static void deliver_query(struct story *story)
{
    static const struct query query = {0};
    const size_t size = sizeof(struct plan) + sizeof(struct operation);
    struct plan *plan = memory_alloc(size);
    *plan = (struct plan){.size = size, .count = 1};
    plan->operations[0] = (struct operation){.kind = OPERATION_DELETE,
                                             .query = &query,
                                             .index = TEXT("index"),
                                             .document = TEXT("query")};
    admit(story, plan);
}

TEST(a_query_and_the_writes_behind_it_wait_until_the_acks_before_them_are_proven)
{
    struct window_options options = options_for(10, REQUEUE_ONCE);
    options.leased = true;
    struct story story = begin(options, 0);
    window_on_answer(story.window, 0, true, 0);
    deliver(&story, "a1");
    deliver_query(&story);
    deliver(&story, "b1");
    window_flush(story.window);
    expect(&story, "send a1");
    reply(&story, 0, "s");
    expect(&story, "ack 1, ask");
    window_on_answer(story.window, story.now, true, 0);
    expect(&story, "");
    expect_after(&story, 20 * MILLISECOND, "ask");
    admit(&story, plan_park(REASON_NONE, TEXT("skipped"), (struct document_name){0}));
    expect(&story, "ack only 4"); /* This one need not be proven. */
    window_on_answer(story.window, story.now, true, 1);
    expect(&story, "send query");
    reply(&story, 0, "s");
    expect(&story, "ack 2, ask");
    window_on_answer(story.window, story.now, true, 2);
    expect_after(&story, 20 * MILLISECOND, "ask");
    window_on_answer(story.window, story.now, true, 3);
    expect(&story, "send b1");
    end(&story);
}
