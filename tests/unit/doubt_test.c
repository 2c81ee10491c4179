#include "story.h"

#define GRACE (5 * SECOND)

static struct story begin_with_grace(enum requeue requeue)
{
    struct window_options options = options_for(1, requeue);
    options.grace = GRACE;
    return begin(options, 0);
}

static void lose_request(struct story *story, size_t place)
{
    window_on_unanswered(story->window, story->requests[place], story->now);
    reply(story, place, "t");
}

static void subscribe_again(struct story *story)
{
    window_on_subscribed(story->window, 0, story->now);
    story->returns++;
    story->tag = 0;
}

TEST(nothing_is_written_until_a_grace_after_the_engine_answers_again)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    deliver(&story, "a1 a-2");
    expect(&story, "send a1");
    lose_request(&story, 0);
    expect(&story, "doubt");
    expect_after(&story, PAUSE, "probe");
    reply(&story, 0, "b");
    expect_after(&story, 2 * GRACE, "probe");
    reply(&story, 0, "s");
    expect_after(&story, GRACE - 1, "");
    assert_true(window_is_in_doubt(story.window));
    assert_int_equal(window_deadline(story.window, story.now), story.now + 1);
    expect_after(&story, 1, "sure, send a-2");
    end(&story);
}

TEST(a_doubt_keeps_back_acks_and_its_probe_until_other_requests_end)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    deliver(&story, "a1 b2");
    expect(&story, "send a1, send b2");
    lose_request(&story, 1);
    expect_after(&story, PAUSE, "doubt");
    reply(&story, 0, "s");
    expect(&story, "probe");
    reply(&story, 0, "d");
    expect_after(&story, GRACE, "sure, ack 1, send b2");
    end(&story);
}

TEST(an_overdue_request_is_a_doubt_for_others_until_its_answer)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    deliver(&story, "a1");
    expect(&story, "send a1");
    window_on_overdue(story.requests[0]);
    assert_true(window_is_in_doubt(story.window) && window_is_failing(story.window));
    reply(&story, 0, "s");
    expect(&story, "ack 1");
    assert_false(window_is_in_doubt(story.window) || window_is_failing(story.window));
    end(&story);
}

TEST(a_shared_doubt_stops_writes_even_at_a_stop)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    window_share_doubt(story.window, true);
    deliver(&story, "a1");
    window_stop(story.window, GRACE);
    expect(&story, "");
    window_share_doubt(story.window, false);
    expect(&story, "send a1");
    end(&story);
}

TEST(messages_that_another_consumer_had_are_in_doubt_once)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    story.returns = 1;
    deliver(&story, "a1");
    expect(&story, "doubt, probe");
    reply(&story, 0, "s");
    expect_after(&story, GATHERING, "");
    expect_after(&story, GRACE - GATHERING, "sure, send a1");
    reply(&story, 0, "s");
    expect(&story, "ack 1");
    deliver(&story, "b2");
    expect_after(&story, GATHERING, "send b2");
    end(&story);
}

static struct story requeue_for_a_refusal(void)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    deliver(&story, "a1");
    expect(&story, "send a1");
    reply(&story, 0, "r");
    expect(&story, "close, subscribe");
    subscribe_again(&story);
    return story;
}

TEST(what_the_window_has_just_returned_is_in_no_doubt)
{
    struct story story = requeue_for_a_refusal();
    story.now += GRACE - 1;
    deliver(&story, "a1");
    expect_after(&story, GATHERING, "send a1");
    end(&story);
}

TEST(after_a_grace_a_standby_may_have_written_what_was_returned)
{
    struct story story = requeue_for_a_refusal();
    story.now += GRACE;
    deliver(&story, "a1");
    expect(&story, "doubt, probe");
    end(&story);
}

TEST(a_doubt_outlives_its_channel)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    deliver(&story, "a1");
    expect(&story, "send a1");
    window_on_lost(story.window, story.now);
    lose_request(&story, 0);
    expect_after(&story, PAUSE, "doubt, probe");
    reply(&story, 0, "s");
    expect(&story, "subscribe");
    window_on_subscribed(story.window, 0, story.now);
    deliver(&story, "a2");
    expect_after(&story, GRACE - 1, "");
    expect_after(&story, 1, "sure, send a2");
    end(&story);
}

/* After a reload, the next window has only the redelivery to tell it of the doubt. */
TEST(what_is_returned_in_doubt_is_not_vouched_for)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    deliver(&story, "a1");
    expect(&story, "send a1");
    lose_request(&story, 0);
    window_stop(story.window, story.now);
    expect(&story, "doubt, close");
    assert_true(window_vouched_until(story.window) <= story.now);
    end(&story);
}

TEST(what_is_returned_after_a_freeze_is_vouched_for_from_the_end_of_the_lease)
{
    struct window_options options = options_for(1, REQUEUE_ONCE);
    options.grace = GRACE;
    options.leased = true;
    struct story story = begin(options, 0);
    window_on_answer(story.window, story.now, true, 0);
    const int64_t lease_end = story.now + LEASE;
    window_stop(story.window, story.now);
    expect_after(&story, 2 * GRACE, "close");
    assert_int_equal(window_vouched_until(story.window), lease_end + GRACE);
    end(&story);
}

TEST(a_standby_may_have_written_fresh_messages_since_a_reload)
{
    struct window_options options = options_for(1, REQUEUE_ONCE);
    options.grace = GRACE;
    options.vouched_until = NEVER;
    struct story story = begin(options, 0);
    window_on_standing_by(story.window);
    story.returns = 1;
    deliver(&story, "a1");
    expect(&story, "doubt, probe");
    end(&story);
}

TEST(a_message_that_the_broker_would_drop_is_parked_in_spite_of_a_doubt)
{
    struct story story = begin_with_grace(REQUEUE_ONCE);
    window_on_timed_out(story.window, story.now);
    expect_after(&story, PAUSE, "subscribe");
    window_on_subscribed(story.window, 20, story.now);
    story.returns = 19;
    deliver(&story, "a1");
    expect(&story, "doubt, probe");
    expect_after(&story, GATHERING, "park 1 as delivery_limit");
    confirm_parking(&story, true);
    expect(&story, "ack only 1");
    end(&story);
}
