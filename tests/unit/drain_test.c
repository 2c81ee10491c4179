#include "common/os/clock.h"
#include "pipeline/drain.h"
#include "unit.h"

#define STATE(...) (&(struct queue_state){__VA_ARGS__})

/* Waits for the next step, and returns when it came. */
static int64_t await(struct drain *drain, bool idle, enum drain_step step)
{
    const int64_t at = drain_deadline(drain, idle);
    assert_true(at != NEVER);
    assert_int_equal(drain_next(drain, idle, at - 1), DRAIN_WAIT);
    assert_int_equal(drain_next(drain, idle, at), step);
    return at;
}

static void answer(struct drain *drain, bool empty)
{
    const int64_t at = await(drain, false, DRAIN_ASK);
    drain_on_answer(drain, at, empty, at);
}

static struct drain subscribed(void)
{
    struct drain drain = {0};
    drain_on_subscribed(&drain, SECOND);
    return drain;
}

static struct drain dry(void)
{
    struct drain drain = subscribed();
    answer(&drain, true);
    answer(&drain, true);
    return drain;
}

TEST(it_asks_only_while_subscribed_and_one_question_at_a_time)
{
    struct drain drain = {0};
    assert_int_equal(drain_next(&drain, true, SECOND), DRAIN_WAIT);
    drain_on_subscribed(&drain, SECOND);
    const int64_t at = await(&drain, true, DRAIN_ASK);
    assert_int_equal(drain_next(&drain, true, at + SECOND), DRAIN_WAIT);
}

TEST(it_takes_two_zeros_running)
{
    struct drain drain = subscribed();
    answer(&drain, true);
    answer(&drain, false);
    answer(&drain, true);
    assert_false(drain_is_dry(&drain));
    answer(&drain, true);
    assert_true(drain_is_dry(&drain));
}

TEST(a_delivery_voids_the_earlier_answers_and_the_open_question)
{
    struct drain drain = subscribed();
    answer(&drain, true);
    const int64_t at = await(&drain, true, DRAIN_ASK);
    drain_on_delivery(&drain, 1, false, at);
    drain_on_answer(&drain, at, true, at);
    answer(&drain, true);
    assert_false(drain_is_dry(&drain));
    answer(&drain, true);
    assert_true(drain_is_dry(&drain));
}

TEST(a_nack_voids_the_earlier_answers)
{
    struct drain drain = dry();
    drain_on_return(&drain, 2 * SECOND);
    assert_false(drain_is_dry(&drain));
    assert_true(await(&drain, true, DRAIN_ASK) > 2 * SECOND);
}

TEST(a_dry_queue_is_counted_once_when_nothing_is_held)
{
    struct drain drain = dry();
    assert_true(drain_deadline(&drain, false) == NEVER);
    await(&drain, true, DRAIN_COUNT);
    assert_true(drain_deadline(&drain, true) == NEVER);
    assert_int_equal(drain_on_counted(&drain, STATE(.counted = true, .ready = 1), 2 * SECOND),
                     DRAIN_NOT_YET);
    assert_int_equal(drain_on_counted(&drain, STATE(.counted = true), 2 * SECOND), DRAIN_DONE);
}

TEST(another_consumer_may_be_the_lost_channel_until_the_doubt_ends)
{
    const struct queue_state shared = {.counted = true, .consumers = 1};
    struct drain drain = subscribed();
    drain_on_lost(&drain, 60 * SECOND);
    drain_on_unsubscribed(&drain);
    assert_int_equal(drain_on_counted(&drain, STATE(.counted = true), 2 * SECOND), DRAIN_DONE);
    assert_int_equal(drain_on_counted(&drain, &shared, 60 * SECOND), DRAIN_DONE);
    assert_int_equal(drain_on_counted(&drain, &shared, 2 * SECOND), DRAIN_NOT_YET);

    drain_on_unsubscribed(&drain);
    drain_on_subscribed(&drain, 2 * SECOND);
    answer(&drain, true);
    answer(&drain, true);
    assert_int_equal(await(&drain, true, DRAIN_COUNT), 3 * SECOND);
}

TEST(only_a_redelivery_ends_the_doubt_early)
{
    const struct queue_state shared = {.counted = true, .consumers = 1};
    struct drain drain = subscribed();
    drain_on_lost(&drain, 60 * SECOND);
    drain_on_delivery(&drain, 1, false, 2 * SECOND);
    assert_int_equal(drain_on_counted(&drain, &shared, 3 * SECOND), DRAIN_NOT_YET);
    drain_on_delivery(&drain, 1, true, 3 * SECOND);
    assert_int_equal(drain_on_counted(&drain, &shared, 4 * SECOND), DRAIN_DONE);
}

TEST(without_a_count_it_cannot_tell)
{
    struct drain drain = dry();
    assert_int_equal(drain_on_counted(&drain, STATE(.hidden = true), SECOND), DRAIN_UNKNOWABLE);
    assert_int_equal(drain_on_counted(&drain, STATE(.hidden = true, .counted = true), SECOND),
                     DRAIN_DONE);
}

TEST(a_new_channel_forgets_the_question)
{
    struct drain drain = subscribed();
    await(&drain, true, DRAIN_ASK);
    drain_on_unsubscribed(&drain);
    assert_true(drain_deadline(&drain, true) == NEVER);
    drain_on_subscribed(&drain, 2 * SECOND);
    await(&drain, true, DRAIN_ASK);
}

TEST(it_asks_seldom_until_the_counted_messages_have_come)
{
    struct drain drain = subscribed();
    drain_expect(&drain, 5);
    drain_on_delivery(&drain, 4, false, 2 * SECOND);
    assert_int_equal(drain_deadline(&drain, true), 2 * SECOND + 100 * MILLISECOND);
    drain_on_delivery(&drain, 2, false, 2 * SECOND);
    assert_int_equal(drain_deadline(&drain, true), 2 * SECOND + 4 * MILLISECOND);
}
