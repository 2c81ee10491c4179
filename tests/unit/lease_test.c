#include "story.h"

static struct story begin_leased(void)
{
    struct window_options options = options_for(1, REQUEUE_ONCE);
    options.leased = true;
    struct story story = begin(options, 0);
    expect(&story, "");
    deliver(&story, "a1");
    expect(&story, "ask");
    return story;
}

TEST(a_write_waits_for_the_leader_itself)
{
    struct story story = begin_leased();
    window_on_answer(story.window, 0, false, 0);
    expect(&story, "");
    expect_after(&story, 100 * MILLISECOND, "ask");
    window_on_answer(story.window, story.now, true, 0);
    expect(&story, "send a1");
    end(&story);
}

TEST(the_lease_counts_from_the_call_and_not_from_its_answer)
{
    struct story story = begin_leased();
    expect_after(&story, SECOND, "");
    window_on_answer(story.window, 0, true, 0);
    assert_true(window_has_lease(story.window, SECOND - 1));
    expect(&story, "ask");
    end(&story);
}

TEST(the_lease_is_renewed_only_while_messages_are_unacked)
{
    struct story story = begin_leased();
    window_on_answer(story.window, 0, true, 0);
    expect(&story, "send a1");
    assert_int_equal(window_deadline(story.window, story.now), 400 * MILLISECOND);
    reply(&story, 0, "s");
    expect_after(&story, SECOND, "ack 1");
    assert_true(window_deadline(story.window, story.now) == NEVER);
    end(&story);
}

TEST(an_unsent_write_is_no_failure_and_goes_with_the_next_lease)
{
    struct story story = begin_leased();
    window_on_answer(story.window, 0, true, 0);
    expect(&story, "send a1");
    expect_after(&story, SECOND, "ask");
    reply(&story, 0, "n");
    expect(&story, "");
    assert_false(window_is_failing(story.window));
    window_on_answer(story.window, story.now, true, 0);
    expect(&story, "send a1");
    end(&story);
}

TEST(the_lease_ends_with_its_channel)
{
    struct story story = begin_leased();
    window_on_answer(story.window, 0, true, 0);
    window_on_lost(story.window, story.now);
    assert_false(window_has_lease(story.window, story.now));
    expect_after(&story, PAUSE / 2, "subscribe");
    window_on_subscribed(story.window, 0, story.now);
    assert_false(window_has_lease(story.window, story.now));
    end(&story);
}

TEST(a_message_is_parked_only_while_the_queue_is_known_to_be_ours)
{
    struct window_options options = options_for(1, REQUEUE_ONCE);
    options.leased = true;
    struct story story = begin(options, 0);
    admit(&story, plan_park(REASON_RULE, TEXT("no"), (struct document_name){0}));
    expect(&story, "ask");
    window_on_answer(story.window, 0, true, 0);
    expect(&story, "park 1 as rule");
    confirm_parking(&story, true);
    end(&story);
}
