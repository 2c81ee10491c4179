#include "story.h"

#define TIMEOUT (1800 * SECOND)
#define ALLOWANCE (1560 * SECOND)

static struct story begin_timed(int64_t max_messages, uint32_t delivery_limit)
{
    struct window_options options = options_for(max_messages, REQUEUE_NEVER);
    options.failure.retry_for = 10 * TIMEOUT;
    options.consumer_timeout = TIMEOUT;
    options.request_timeout = 60 * SECOND;
    return begin(options, delivery_limit);
}

static void resubscribe(struct story *story, uint32_t delivery_limit)
{
    expect_after(story, PAUSE, "subscribe");
    window_on_subscribed(story->window, delivery_limit, story->now);
}

TEST(messages_go_back_before_the_timeout_with_nothing_in_flight)
{
    struct story story = begin_timed(1, 0);
    deliver(&story, "a1 a+2 a!3");
    expect(&story, "send a1");
    assert_int_equal(window_deadline(story.window, story.now), ALLOWANCE);
    expect_after(&story, ALLOWANCE, "");
    reply(&story, 0, "s");
    expect(&story, "ack 1, close, subscribe");
    end(&story);
}

TEST(a_batch_never_waits_out_the_timeout)
{
    struct window_options options = options_for(2, REQUEUE_NEVER);
    options.consumer_timeout = options.batch.max_wait = TIMEOUT;
    struct story story = begin(options, 0);
    deliver(&story, "a1");
    expect_after(&story, TIMEOUT / 4, "send a1");
    end(&story);
}

TEST(a_batch_that_did_not_fit_in_the_time_is_halved)
{
    struct story story = begin_timed(4, 0);
    deliver(&story, "a!1 a!2 b1 c1");
    expect(&story, "send a!1 b1 c1");
    story.now += ALLOWANCE;
    reply(&story, 0, "sst");
    expect(&story, "close");
    expect_after(&story, PAUSE, "probe");
    reply(&story, 0, "s");
    resubscribe(&story, 0);
    deliver(&story, "a!1 a!2 b1 c1");
    expect(&story, "send a!1, send b1 c1");
    end(&story);
}

TEST(an_outage_does_not_halve_the_batches)
{
    struct story story = begin_timed(2, 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    reply(&story, 0, "tt");
    expect_after(&story, ALLOWANCE, "close, probe");
    assert_int_equal(story.last.requeue.cause, CAUSE_TIMEOUT);
    reply(&story, 0, "s");
    resubscribe(&story, 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    end(&story);
}

TEST(a_batch_that_is_turned_away_too_slowly_to_shrink_in_time_is_halved)
{
    struct story story = begin_timed(2, 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    reply(&story, 0, "bb");
    expect_after(&story, ALLOWANCE, "close, probe");
    reply(&story, 0, "s");
    resubscribe(&story, 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1, send b1");
    end(&story);
}

TEST(the_brokers_timeout_halves_the_batches_until_one_is_quick)
{
    struct story story = begin_timed(2, 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    story.now += 10 * SECOND;
    window_on_timed_out(story.window, story.now);
    reply(&story, 0, "ss");
    resubscribe(&story, 0);
    deliver(&story, "a1");
    expect(&story, "send a1");
    reply(&story, 0, "s");
    expect(&story, "ack 3");
    deliver(&story, "b1 c1");
    expect(&story, "send b1 c1");
    end(&story);
}

TEST(after_a_timeout_a_message_is_parked_one_short_of_the_limit)
{
    struct story story = begin_timed(1, 20);
    window_on_timed_out(story.window, story.now);
    resubscribe(&story, 20);
    story.returns = 19;
    deliver(&story, "a1,b1");
    story.returns = 18;
    deliver(&story, "c1");
    expect_after(&story, GATHERING, "park 1 as delivery_limit, send c1");
    confirm_parking(&story, true);
    expect(&story, "ack only 1");
    end(&story);
}

TEST(after_a_lost_channel_a_message_is_parked_only_at_the_limit)
{
    struct story story = begin_timed(2, 20);
    deliver(&story, "a1");
    window_on_lost(story.window, story.now);
    resubscribe(&story, 20);
    story.returns = 20;
    deliver(&story, "a1");
    story.returns = 19;
    deliver(&story, "b1");
    expect_after(&story, GATHERING, "park 2 as delivery_limit, send b1");
    end(&story);
}
