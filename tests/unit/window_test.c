/* The batch core, one rule a story. tests/simulation covers how the rules combine. */
#include "batch/state.h"
#include "story.h"

TEST(a_batch_closes_when_full_or_due)
{
    struct story story = begin(options_for(2, REQUEUE_ONCE), 0);
    deliver(&story, "a1 b1 c1");
    expect(&story, "send a1 b1");
    assert_int_equal(window_deadline(story.window, story.now), MAX_WAIT);
    expect_after(&story, MAX_WAIT - 1, "");
    expect_after(&story, 1, "send c1");
    end(&story);
}

TEST(batches_are_acked_in_order)
{
    struct story story = begin(options_for(2, REQUEUE_ONCE), 0);
    deliver(&story, "a1 b1 c1 d1");
    expect(&story, "send a1 b1, send c1 d1");
    reply(&story, 1, "ss");
    expect(&story, "");
    reply(&story, 0, "ss");
    expect(&story, "ack 2, ack 4");
    end(&story);
}

TEST(the_last_write_or_the_highest_version_wins)
{
    struct story story = begin(options_for(6, REQUEUE_ONCE), 0);
    deliver(&story, "a1 a2 b@7 b@3 cx@5 cy@5");
    expect(&story, "send a2 b@7 cy@5");
    reply(&story, 0, "sss");
    expect(&story, "ack 6");
    end(&story);
}

TEST(a_busy_document_delays_only_its_own_writes)
{
    struct story story = begin(options_for(2, REQUEUE_ONCE), 0);
    deliver(&story, "a1 b1 a2 c1");
    expect(&story, "send a1 b1, send c1");
    reply(&story, 0, "ss");
    expect(&story, "ack 2, send a2");
    end(&story);
}

TEST(a_retry_resends_the_later_writes_of_its_document)
{
    struct story story = begin(options_for(3, REQUEUE_ONCE), 0);
    deliver(&story, "a1 a+2 b1");
    expect(&story, "send a1 a+2 b1");
    reply(&story, 0, "tss");
    expect(&story, "");
    expect_after(&story, PAUSE, "send a1 a+2");
    end(&story);
}

TEST(what_a_refused_winner_replaced_counts_again)
{
    struct story story = begin(options_for(2, REQUEUE_NEVER), 0);
    deliver(&story, "a1 a2");
    expect(&story, "send a2");
    reply(&story, 0, "r");
    expect(&story, "park 2 as refused, send a1");
    end(&story);
}

/* Stored at once, 3 would make the document that 1 must not find. */
TEST(nothing_follows_the_winner_over_an_update_that_skips)
{
    struct story story = begin(options_for(3, REQUEUE_NEVER), 0);
    deliver(&story, "a+~1 a2 a+3");
    expect(&story, "send a2");
    reply(&story, 0, "r");
    expect(&story, "park 2 as refused, send a+~1");
    end(&story);
}

TEST(a_refusal_is_requeued_once_and_then_parked)
{
    struct story story = begin(options_for(2, REQUEUE_ONCE), 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    reply(&story, 0, "rs");
    expect(&story, "close, subscribe");
    window_on_subscribed(story.window, 0, story.now);
    story.returns = 1;
    deliver(&story, "a1 b1");
    expect_after(&story, GATHERING, "send a1 b1");
    reply(&story, 0, "rs");
    expect(&story, "park 3 as refused");
    confirm_parking(&story, true);
    expect(&story, "ack only 3, ack 4");
    assert_int_equal(story.last.count, 1);
    end(&story);
}

TEST(after_a_refusal_new_messages_go_in_trials_that_grow)
{
    struct story story = begin(options_for(8, REQUEUE_ONCE), 0);
    deliver(&story, "a1 b1");
    expect_after(&story, MAX_WAIT, "send a1 b1");
    reply(&story, 0, "rr");
    expect(&story, "close, subscribe");
    window_on_subscribed(story.window, 0, story.now);
    deliver(&story, "c1 d1 e1 f1 g1 h1 i1 j1 k1");
    expect_after(&story, MAX_WAIT, "send c1 d1");
    reply(&story, 0, "ss");
    expect(&story, "send e1 f1 g1 h1");
    reply(&story, 0, "ssss");
    expect(&story, "send i1 j1 k1");
    end(&story);
}

TEST(a_named_suspect_is_requeued_before_its_neighbours_are_stored)
{
    struct story story = begin(options_for(3, REQUEUE_ONCE), 0);
    deliver(&story, "a1 b1 c1");
    expect(&story, "send a1 b1 c1");
    reply(&story, 0, "uNu");
    expect(&story, "close, subscribe");
    end(&story);
}

TEST(an_unordered_queue_is_nacked_after_the_earlier_batches)
{
    struct window_options options = options_for(1, REQUEUE_ALWAYS);
    options.ordered = false;
    struct story story = begin(options, 0);
    story.returns = 5;
    deliver(&story, "a1 b1 c1");
    expect(&story, "send a1, send b1");
    reply(&story, 1, "r");
    expect_after(&story, PAUSE, "");
    reply(&story, 0, "s");
    expect(&story, "ack 1");
    expect_after(&story, PAUSE, "nack 3");
    assert_int_equal(story.last.count, 2);
    end(&story);
}

TEST(a_message_near_the_delivery_limit_is_never_requeued)
{
    struct story story = begin(options_for(1, REQUEUE_ALWAYS), 20);
    story.returns = 18;
    deliver(&story, "a1 b1");
    expect_after(&story, GATHERING, "send a1, send b1");
    reply(&story, 0, "r");
    reply(&story, 0, "t");
    expect(&story, "park 1 as refused");
    confirm_parking(&story, true);
    expect_after(&story, RETRY_FOR, "ack only 1, park 2 as delivery_limit");
    end(&story);
}

TEST(a_refusal_does_not_hide_that_other_operations_are_unwritten)
{
    struct story story = begin(options_for(1, REQUEUE_NEVER), 20);
    story.returns = 18;
    deliver(&story, "a1,b1");
    expect_after(&story, GATHERING, "send a1 b1");
    reply(&story, 0, "rt");
    expect_after(&story, RETRY_FOR, "park 1 as delivery_limit");
    end(&story);
}

TEST(an_unclear_request_is_halved_until_the_culprit_is_alone)
{
    struct story story = begin(options_for(4, REQUEUE_NEVER), 0);
    deliver(&story, "a1 b1 c1 d1");
    expect(&story, "send a1 b1 c1 d1");
    reply(&story, 0, "uuuu");
    expect(&story, "send a1 b1");
    reply(&story, 0, "ss");
    expect(&story, "send c1 d1");
    reply(&story, 0, "uu");
    for (int failures = 1; failures < 5; failures++) {
        expect(&story, "send c1");
        reply(&story, 0, "u");
        expect(&story, "probe a1");
        reply(&story, 0, "s");
    }
    expect(&story, "send c1");
    reply(&story, 0, "u");
    expect(&story, "park 3 as refused, send d1");
    end(&story);
}

TEST(what_is_too_large_goes_alone_and_shrinks_no_other_request)
{
    struct story story = begin(options_for(4, REQUEUE_NEVER), 0);
    deliver(&story, "a1 b1 c1 d1 e1 f1 g1 h1");
    expect(&story, "send a1 b1 c1 d1, send e1 f1 g1 h1");
    reply(&story, 0, "lsss");
    reply(&story, 0, "llls");
    expect(&story, "send a1");
    reply(&story, 0, "s");
    expect(&story, "send e1");
    reply(&story, 0, "s");
    expect(&story, "send f1");
    reply(&story, 0, "s");
    expect(&story, "send g1");
    reply(&story, 0, "s");
    deliver(&story, "i1 j1 k1 l1");
    expect(&story, "ack 4, ack 8, send i1 j1 k1 l1");
    end(&story);
}

TEST(a_long_outage_requeues_and_waits_for_a_probe)
{
    struct story story = begin(options_for(1, REQUEUE_NEVER), 0);
    deliver(&story, "a1");
    expect(&story, "send a1");
    reply(&story, 0, "t");
    expect_after(&story, RETRY_FOR, "close, probe");
    reply(&story, 0, "t");
    expect(&story, "");
    expect_after(&story, PAUSE, "probe");
    reply(&story, 0, "s");
    expect(&story, "subscribe");
    end(&story);
}

TEST(a_throttled_batch_is_not_requeued_before_its_smallest_request_fails)
{
    struct story story = begin(options_for(4, REQUEUE_NEVER), 0);
    deliver(&story, "a1 b1 c1 d1");
    expect(&story, "send a1 b1 c1 d1");
    reply(&story, 0, "bbbb");
    expect_after(&story, RETRY_FOR, "send a1 b1 c1 d1");
    reply(&story, 0, "bbbb");
    expect_after(&story, PAUSE, "send a1 b1, send c1 d1");
    reply(&story, 0, "bb");
    reply(&story, 0, "bb");
    expect_after(&story, PAUSE, "send a1, send b1");
    reply(&story, 0, "b");
    reply(&story, 0, "b");
    expect(&story, "close");
    end(&story);
}

TEST(one_failing_url_is_parked_however_long_that_takes)
{
    struct story story = begin(options_for(1, REQUEUE_ALWAYS), 0);
    deliver(&story, "a1");
    for (int failures = 0; failures < 6; failures++) {
        expect(&story, failures == 0 ? "send a1" : "");
        expect_after(&story, RETRY_FOR, failures == 0 ? "" : "send a1");
        reply(&story, 0, "f");
    }
    expect(&story, "park 1 as fetch");
    end(&story);
}

TEST(a_lagging_fetch_is_overtaken_and_in_the_end_parked)
{
    struct story story = begin(options_for(2, REQUEUE_ONCE), 0);
    deliver(&story, "a^1 b^1");
    expect(&story, "send a^1 b^1");
    reply(&story, 0, "hs");
    expect(&story, "ack only 2");
    assert_false(window_is_failing(story.window));
    expect_after(&story, RETRY_FOR - 1, "send a^1");
    reply(&story, 0, "h");
    expect(&story, "");
    expect_after(&story, 1, "send a^1");
    reply(&story, 0, "h");
    expect(&story, "park 1 as fetch");
    end(&story);
}

static void check_age_after_sorting(struct window_options options, int64_t patience)
{
    struct story story = begin(options, 0);
    story.returns = 1;
    deliver(&story, "a^1");
    story.now += MILLISECOND;
    deliver(&story, "b^1");
    expect_after(&story, patience - MILLISECOND - GATHERING, "");
    expect_after(&story, GATHERING, "send a^1 b^1");
    reply(&story, 0, "hh");
    expect(&story, "park 1 as fetch");
    end(&story);
}

TEST(a_returned_message_keeps_its_age_when_it_is_sorted)
{
    struct window_options options = options_for(2, REQUEUE_ONCE);
    check_age_after_sorting(options, RETRY_FOR);
    options.consumer_timeout = RETRY_FOR;
    check_age_after_sorting(options, timeout_allowance(&options) / 2);
}

TEST(a_lagging_fetch_is_not_replaced_by_ever_newer_ones)
{
    struct story story = begin(options_for(1, REQUEUE_ONCE), 0);
    deliver(&story, "a^1");
    expect(&story, "send a^1");
    reply(&story, 0, "h");
    deliver(&story, "a^2");
    expect(&story, "");
    expect_after(&story, PAUSE, "send a^1");
    reply(&story, 0, "s");
    expect(&story, "ack 1, send a^2");
    reply(&story, 0, "h");
    deliver(&story, "a-3");
    expect(&story, "send a-3");
    end(&story);
}

TEST(the_engine_is_not_blamed_for_the_service)
{
    struct story story = begin(options_for(1, REQUEUE_ONCE), 0);
    deliver(&story, "a^1");
    expect(&story, "send a^1");
    reply(&story, 0, "v");
    assert_true(window_is_failing(story.window) && !window_blames_engine(story.window));
    expect_after(&story, PAUSE, "send a^1");
    reply(&story, 0, "t");
    assert_true(window_blames_engine(story.window));
    end(&story);
}

TEST(a_parking_that_fails_briefly_delays_acks_but_not_writes)
{
    struct story story = begin(options_for(1, REQUEUE_ONCE), 0);
    admit(&story, plan_park(REASON_INVALID_JSON, TEXT("words"), (struct document_name){0}));
    deliver(&story, "a1");
    expect(&story, "park 1 as invalid_json, send a1");
    confirm_parking(&story, false);
    reply(&story, 0, "s");
    expect(&story, "");
    expect_after(&story, PAUSE / 2, "park 1 as invalid_json");
    confirm_parking(&story, true);
    expect(&story, "ack only 1, ack 2");
    end(&story);
}

TEST(a_lost_channel_awaits_its_requests_and_acks_nothing)
{
    struct story story = begin(options_for(1, REQUEUE_ONCE), 0);
    deliver(&story, "a1");
    expect(&story, "send a1");
    window_on_lost(story.window, story.now);
    expect_after(&story, PAUSE, "");
    reply(&story, 0, "s");
    expect(&story, "subscribe");
    assert_int_equal(window_size(story.window), 0);
    end(&story);
}

TEST(stopping_writes_the_open_batch_first)
{
    struct story story = begin(options_for(5, REQUEUE_ONCE), 0);
    deliver(&story, "a1");
    window_stop(story.window, 10 * SECOND);
    expect(&story, "send a1");
    assert_false(window_is_stopped(story.window));
    reply(&story, 0, "s");
    expect(&story, "ack 1, close");
    assert_true(window_is_stopped(story.window));
    end(&story);
}

TEST(the_greeting_may_be_answered_after_a_stop)
{
    const struct window_options options = options_for(5, REQUEUE_ONCE);
    struct story story = {.window = window_create(&options)};
    expect(&story, "greet");
    window_stop(story.window, 0);
    expect(&story, "");
    reply(&story, 0, "s");
    expect(&story, "");
    assert_true(window_is_stopped(story.window));
    end(&story);
}

TEST(a_create_stands_for_those_behind_it_unless_it_is_refused)
{
    struct story story = begin(options_for(4, REQUEUE_NEVER), 0);
    deliver(&story, "a!1 a!2 a!3,a!4 a!5");
    expect(&story, "send a!1");
    reply(&story, 0, "r");
    expect(&story, "park 1 as refused");
    confirm_parking(&story, true);
    expect(&story, "ack only 1, send a!2");
    reply(&story, 0, "s");
    expect(&story, "ack 4");
    end(&story);
}

/* After a crash, a1 would come again. If it were stored then, it would lie over the create, not
 * under it. */
TEST(a_create_waits_until_a_refused_write_before_it_is_parked)
{
    struct story story = begin(options_for(3, REQUEUE_NEVER), 0);
    deliver(&story, "a+1 a!2 b1");
    expect(&story, "send a+1 b1");
    reply(&story, 0, "rs");
    expect(&story, "park 1 as refused");
    confirm_parking(&story, true);
    expect(&story, "ack only 1, send a!2");
    end(&story);
}

/* If a!1 came again and were good by then, it would find the document, and be acked unwritten. */
TEST(an_update_waits_until_a_refused_create_before_it_is_parked)
{
    struct story story = begin(options_for(3, REQUEUE_NEVER), 0);
    deliver(&story, "a!1 a+2 b1");
    expect(&story, "send a!1 b1");
    reply(&story, 0, "rs");
    expect(&story, "park 1 as refused");
    confirm_parking(&story, true);
    expect(&story, "ack only 1, send a+2");
    end(&story);
}

TEST(a_window_that_yields_still_sends_a_request_every_five_seconds)
{
    struct story story = begin(options_for(1, REQUEUE_ONCE), 0);
    window_yield(story.window, true);
    expect_after(&story, 60 * SECOND, "");
    deliver(&story, "a1 b2 c3");
    expect(&story, "");
    assert_int_equal(window_deadline(story.window, story.now), story.now + 5 * SECOND);
    expect_after(&story, 5 * SECOND, "send a1");
    expect_after(&story, SECOND, "");
    reply(&story, 0, "s");
    expect_after(&story, 4 * SECOND, "ack 1");
    expect_after(&story, SECOND, "send b2");
    window_yield(story.window, false);
    expect(&story, "send c3");
    reply(&story, 0, "s");
    reply(&story, 0, "s");
    end(&story);
}
