#include "common/clock.h"
#include "pipeline/drain.h"
#include "unit.h"

/* Waits for the next question, and returns when it came. */
static int64_t ask(struct drain *drain, bool idle)
{
    const int64_t at = drain_deadline(drain, idle);
    assert_true(at != NEVER);
    assert_false(drain_should_ask(drain, idle, at - 1));
    assert_true(drain_should_ask(drain, idle, at));
    return at;
}

static void count(struct drain *drain, bool idle, uint32_t ready)
{
    drain_on_depth(drain, ready, ask(drain, idle));
}

static struct drain subscribed(void)
{
    struct drain drain = {0};
    drain_on_subscribed(&drain, SECOND);
    return drain;
}

TEST(it_asks_only_while_subscribed_and_one_question_at_a_time)
{
    struct drain drain = {0};
    assert_false(drain_should_ask(&drain, true, SECOND));
    drain_on_subscribed(&drain, SECOND);
    const int64_t at = ask(&drain, true);
    assert_false(drain_should_ask(&drain, true, at + SECOND));
}

TEST(it_takes_two_zeros_running)
{
    struct drain drain = subscribed();
    count(&drain, true, 0);
    count(&drain, true, 3);
    count(&drain, true, 0);
    assert_false(drain_is_dry(&drain));
    count(&drain, true, 0);
    assert_true(drain_is_done(&drain, true));
    assert_true(drain_deadline(&drain, true) == NEVER);
}

TEST(a_delivery_voids_the_earlier_answers_and_the_open_question)
{
    struct drain drain = subscribed();
    count(&drain, true, 0);
    const int64_t at = ask(&drain, true);
    drain_on_delivery(&drain, at);
    drain_on_depth(&drain, 0, at);
    count(&drain, true, 0);
    assert_false(drain_is_dry(&drain));
    count(&drain, true, 0);
    assert_true(drain_is_dry(&drain));
}

TEST(a_dry_queue_is_counted_again_once_nothing_is_held)
{
    struct drain drain = subscribed();
    count(&drain, false, 0);
    count(&drain, false, 0);
    assert_true(drain_is_dry(&drain));
    assert_true(drain_deadline(&drain, false) == NEVER);
    assert_false(drain_is_done(&drain, true));
    const int64_t at = ask(&drain, true);
    assert_false(drain_is_done(&drain, true));
    drain_on_depth(&drain, 0, at);
    assert_true(drain_is_done(&drain, true));
    assert_false(drain_is_done(&drain, false));
}

TEST(returned_messages_are_awaited_until_they_come)
{
    struct drain drain = subscribed();
    count(&drain, true, 0);
    count(&drain, true, 0);
    drain_on_return(&drain, 60 * SECOND);
    assert_false(drain_is_dry(&drain));
    assert_int_equal(drain_deadline(&drain, true), 60 * SECOND);
    drain_on_delivery(&drain, 2 * SECOND);
    assert_true(drain_deadline(&drain, true) < 3 * SECOND);
}

TEST(a_new_channel_keeps_the_doubt_and_forgets_the_question)
{
    struct drain drain = subscribed();
    ask(&drain, true);
    drain_on_return(&drain, 60 * SECOND);
    drain_on_unsubscribed(&drain);
    assert_true(drain_deadline(&drain, true) == NEVER);
    drain_on_subscribed(&drain, 2 * SECOND);
    assert_int_equal(ask(&drain, true), 60 * SECOND);
}

UNIT_SUITE(cmocka_unit_test(it_asks_only_while_subscribed_and_one_question_at_a_time),
           cmocka_unit_test(it_takes_two_zeros_running),
           cmocka_unit_test(a_delivery_voids_the_earlier_answers_and_the_open_question),
           cmocka_unit_test(a_dry_queue_is_counted_again_once_nothing_is_held),
           cmocka_unit_test(returned_messages_are_awaited_until_they_come),
           cmocka_unit_test(a_new_channel_keeps_the_doubt_and_forgets_the_question));
