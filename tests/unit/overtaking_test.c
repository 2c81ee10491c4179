#include "story.h"

#define PATIENCE SECOND

static struct story begin_with_unparked(int64_t max_messages, enum requeue requeue)
{
    struct story story = begin(options_for(max_messages, requeue), 0);
    admit(&story, plan_park(REASON_INVALID_JSON, TEXT("words"), (struct document_name){0}));
    expect(&story, "park 1 as invalid_json");
    return story;
}

TEST(acks_overtake_a_stuck_parking_unless_a_replay_would_undo_them)
{
    struct story story = begin(options_for(4, REQUEUE_NEVER), 0);
    deliver(&story, "a!1 a2,b2 b3 c4");
    expect(&story, "send a2 b3 c4");
    reply(&story, 0, "rss");
    expect(&story, "park 2 as refused, send a!1");
    reply(&story, 0, "s");
    expect_after(&story, PATIENCE - 1, "");
    expect_after(&story, 1, "ack only 1, ack only 4");
    confirm_parking(&story, true);
    expect(&story, "ack 3");
    assert_int_equal(story.last.count, 2);
    end(&story);
}

TEST(a_stuck_parking_turns_a_requeue_into_item_by_item)
{
    struct story story = begin_with_unparked(1, REQUEUE_ONCE);
    deliver(&story, "a1 b1");
    expect(&story, "send a1, send b1");
    reply(&story, 0, "s");
    reply(&story, 0, "r");
    expect_after(&story, PATIENCE, "ack only 2, send b1");
    reply(&story, 0, "r");
    expect(&story, "park 3 as refused");
    end(&story);
}

TEST(a_stop_hurries_a_stuck_parking_and_does_not_try_it_again)
{
    struct story story = begin_with_unparked(1, REQUEUE_ONCE);
    window_stop(story.window, 10 * SECOND);
    expect_after(&story, PATIENCE, "");
    assert_false(window_awaits_parking(story.window, story.now));
    expect_after(&story, 10 * SECOND, "");
    assert_true(window_awaits_parking(story.window, story.now));
    confirm_parking(&story, false);
    expect_after(&story, PAUSE, "close");
    end(&story);
}

/* The next process knows of no timeout, and would write a1. */
TEST(a_message_that_is_parked_untried_still_blocks_its_documents)
{
    struct story story = begin(options_for(3, REQUEUE_NEVER), 20);
    window_on_timed_out(story.window, story.now);
    expect_after(&story, PAUSE, "subscribe");
    window_on_subscribed(story.window, 20, story.now);
    story.returns = 19;
    deliver(&story, "a1,c1");
    story.returns = 0;
    deliver(&story, "a2 b3 c!4");
    expect(&story, "park 1 as delivery_limit, send a2 b3");
    reply(&story, 0, "ss");
    expect_after(&story, PATIENCE, "ack only 3");
    confirm_parking(&story, true);
    expect(&story, "ack only 1, send c!4");
    end(&story);
}

TEST(what_a_stuck_query_cannot_touch_passes_it)
{
    struct story story = begin(options_for(1, REQUEUE_NEVER), 0);
    deliver(&story, "x?1 x2 y3 z4 x?5 a6");
    expect(&story, "send x?1");
    reply(&story, 0, "d");
    expect_after(&story, PAUSE, "send x?1");
    story.other_names = "y";
    reply(&story, 0, "d");
    expect(&story, "send z4, send a6");
    reply(&story, 0, "s");
    reply(&story, 0, "s");
    expect(&story, "ack only 4, ack only 6");
    expect_after(&story, PAUSE, "send x?1");
    reply(&story, 0, "s");
    expect(&story, "ack only 1, send x2, send y3");
    end(&story);
}
