#include "story.h"

static struct story begin_with(size_t prefetch, uint32_t delivery_limit)
{
    struct window_options options = options_for(3, REQUEUE_ONCE);
    options.prefetch = prefetch;
    return begin(options, delivery_limit);
}

static void redeliver(struct story *story, uint32_t returns, const char *words)
{
    story->returns = returns;
    deliver(story, words);
}

TEST(returned_messages_are_sorted_and_acked_oldest_first)
{
    struct story story = begin_with(10, 0);
    redeliver(&story, 1, "a2 b3");
    expect_after(&story, GATHERING - 1, "");
    redeliver(&story, 2, "a1");
    expect_after(&story, GATHERING - 1, "");
    expect_after(&story, 1, "send a2 b3");
    reply(&story, 0, "ss");
    expect(&story, "ack only 3, ack only 1, ack only 2");
    end(&story);
}

TEST(a_queue_that_seems_empty_does_not_end_the_gathering)
{
    struct story story = begin_with(10, 0);
    redeliver(&story, 1, "a2");
    window_flush(story.window);
    expect(&story, "");
    redeliver(&story, 2, "a1");
    expect_after(&story, GATHERING, "send a2");
    end(&story);
}

TEST(a_caller_that_was_frozen_has_time_to_read_what_came_meanwhile)
{
    struct story story = begin_with(10, 0);
    redeliver(&story, 1, "a2");
    expect_after(&story, 2 * GATHERING, "");
    redeliver(&story, 2, "a1");
    expect_after(&story, 2 * GATHERING, "");
    expect_after(&story, 2 * GATHERING, "send a2"); /* It may be late every time. */
    end(&story);
}

TEST(a_gathering_leaves_half_of_the_consumer_timeout_for_writing)
{
    struct window_options options = options_for(3, REQUEUE_ONCE);
    options.consumer_timeout = 100 * SECOND; /* Of which 90 s may pass before a request. */
    struct story story = begin(options, 0);
    redeliver(&story, 1, "a1");
    story.now += 45 * SECOND - 1;
    window_expect_more(story.window, story.now);
    expect(&story, "");
    window_expect_more(story.window, ++story.now);
    expect(&story, "send a1");
    end(&story);
}

TEST(the_gathering_goes_on_while_deliveries_wait_for_a_busy_caller)
{
    struct story story = begin_with(10, 0);
    redeliver(&story, 1, "a2");
    story.now += 2 * GATHERING;
    window_expect_more(story.window, story.now);
    expect_after(&story, GATHERING - 1, "");
    expect_after(&story, 1, "send a2");
    end(&story);
}

TEST(a_fresh_message_or_a_full_window_ends_the_gathering)
{
    struct story story = begin_with(4, 0);
    redeliver(&story, 1, "a1 b1 c1 d1");
    expect(&story, "send a1 b1 c1");
    end(&story);

    story = begin_with(4, 0);
    redeliver(&story, 1, "a1 b1");
    redeliver(&story, 0, "c1");
    expect(&story, "send a1 b1 c1");
    reply(&story, 0, "sss");
    expect(&story, "ack 3");
    end(&story);
}

TEST(an_older_message_that_comes_too_late_is_reported_once)
{
    struct story story = begin_with(3, 0);
    redeliver(&story, 1, "a4 b5 c6");
    expect(&story, "send a4 b5 c6");
    reply(&story, 0, "sss");
    expect(&story, "ack 3");
    redeliver(&story, 2, "a1 b2 c3");
    expect(&story, "disorder, send a1 b2 c3");
    expect(&story, "");
    end(&story);
}

TEST(after_an_idle_time_the_returns_may_be_another_consumers)
{
    struct story story = begin_with(3, 0);
    redeliver(&story, 1, "a1 b2 c3");
    expect(&story, "send a1 b2 c3");
    reply(&story, 0, "sss");
    expect(&story, "ack 3");
    story.now += 2 * SECOND;
    redeliver(&story, 2, "a4 b5 c6");
    expect(&story, "send a4 b5 c6");
    end(&story);
}

TEST(with_versions_there_is_no_disorder)
{
    struct story story = begin_with(3, 0);
    redeliver(&story, 1, "a@4 b@5 c@6");
    expect(&story, "send a@4 b@5 c@6");
    reply(&story, 0, "sss");
    expect(&story, "ack 3");
    redeliver(&story, 2, "a@1 b@2 c@3");
    expect(&story, "send a@1 b@2 c@3");
    end(&story);
}

TEST(a_stop_gives_back_what_is_half_gathered_unless_the_limit_is_near)
{
    struct story story = begin_with(10, 20);
    redeliver(&story, 17, "a2");
    window_stop(story.window, 10 * SECOND);
    expect(&story, "close");
    end(&story);

    story = begin_with(10, 20);
    redeliver(&story, 18, "a2");
    window_stop(story.window, 10 * SECOND);
    expect(&story, "send a2");
    end(&story);
}

TEST(an_engine_that_has_failed_for_long_does_not_cut_the_gathering_short)
{
    struct window_options options = options_for(3, REQUEUE_ONCE);
    options.failure.retry_for = 10 * MILLISECOND;
    options.grace = SECOND;
    struct story story = begin(options, 0);
    redeliver(&story, 1, "a2");
    expect(&story, "doubt, probe");
    reply(&story, 0, "t");
    expect_after(&story, 20 * MILLISECOND, "");
    redeliver(&story, 2, "a1");
    expect_after(&story, GATHERING, "close, probe");
    end(&story);
}
