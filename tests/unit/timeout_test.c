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

static bool has_time(const struct story *story)
{
    return window_has_time_for(story->window, story->requests[0], story->now);
}

TEST(the_failed_tries_of_a_query_count_toward_its_time)
{
    struct story story = begin_timed(1, 0);
    deliver(&story, "x?1");
    expect(&story, "send x?1");
    story.now += ALLOWANCE * 3 / 4;
    reply(&story, 0, "u");
    expect(&story, "send x?1");
    story.now += ALLOWANCE / 4;
    reply(&story, 0, "o");
    expect(&story, "park 1 as too_slow");
    end(&story);
}

TEST(an_outage_does_not_count_toward_the_time_of_a_query)
{
    struct story story = begin_timed(1, 0);
    deliver(&story, "x?1");
    expect(&story, "send x?1");
    story.now += ALLOWANCE * 3 / 4;
    reply(&story, 0, "t");
    expect_after(&story, PAUSE, "send x?1");
    story.now += ALLOWANCE / 4;
    reply(&story, 0, "o");
    expect(&story, "close, probe");
    end(&story);
}

TEST(a_freeze_does_not_count_toward_the_time_of_a_query)
{
    struct window_options options = options_for(1, REQUEUE_NEVER);
    options.consumer_timeout = TIMEOUT;
    options.leased = true;
    struct story story = begin(options, 0);
    deliver(&story, "x?1");
    expect(&story, "ask");
    window_on_answer(story.window, story.now, true, 0);
    expect(&story, "send x?1");
    expect_after(&story, TIMEOUT, "ask");
    window_on_answer(story.window, story.now, true, 0);
    assert_false(has_time(&story));
    reply(&story, 0, "o");
    expect(&story, "close, subscribe");
    end(&story);
}

/* The broker takes the query back after that time. */
static void overrun(struct story *story, int64_t time)
{
    story->now += time;
    window_on_timed_out(story->window, story->now);
    reply(story, 0, "n");
    resubscribe(story, 0);
    deliver(story, "x?1");
    expect(story, "send x?1");
}

TEST(a_query_is_not_given_up_for_one_timeout_that_seemed_short)
{
    struct story story = begin_timed(1, 0);
    deliver(&story, "x?1");
    expect(&story, "send x?1");
    overrun(&story, MILLISECOND);
    story.now += 60 * SECOND;
    assert_true(has_time(&story));
    overrun(&story, 0);
    story.now += 29 * SECOND;
    assert_true(has_time(&story));
    story.now += SECOND;
    assert_false(has_time(&story));
    reply(&story, 0, "o");
    expect(&story, "park 3 as too_slow");
    end(&story);
}

TEST(a_query_keeps_its_place_beside_a_message_that_is_parked_untried)
{
    static const char *const words[][2] = {{"a1", "x?2"}, {"x?1", "a2"}};
    static const char *const afterwards[] = {"ack only 2, send x?2", "ack only 2, send a2"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct story story = begin_timed(1, 20);
        deliver(&story, "b1");
        window_on_lost(story.window, story.now);
        resubscribe(&story, 20);
        story.returns = 20;
        deliver(&story, words[i][0]);
        story.returns = 0;
        deliver(&story, words[i][1]);
        expect_after(&story, GATHERING, "park 2 as delivery_limit");
        confirm_parking(&story, true);
        expect(&story, afterwards[i]);
        end(&story);
    }
}
