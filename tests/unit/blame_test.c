/* Errors of unknown kind, and indexes that fail while others work. */
#include "story.h"

static struct story begin_several(enum index_down choice, size_t prefetch)
{
    struct window_options options = options_for(2, REQUEUE_ONCE);
    options.several_indexes = true;
    options.failure.index_down = choice;
    options.prefetch = prefetch;
    return begin(options, 0);
}

/* Fails whatever is sent, and passes each probe, until something else is done or the time is up. */
static const char *fail_all_for(struct story *story, int64_t duration)
{
    for (const int64_t end = story->now + duration; story->now < end;) {
        const char *said = actions(story);
        if (said[0] == '\0')
            story->now += PAUSE;
        else if (strcmp(said, "probe") == 0)
            reply(story, 0, "s");
        else if (strncmp(said, "send", 4) == 0)
            reply(story, 0, &"uuuuuuuu"[8 - story->requests[0]->count]);
        else
            return said;
    }
    return "";
}

TEST(a_delete_that_gets_through_blames_nothing)
{
    struct story story = begin(options_for(4, REQUEUE_NEVER), 0);
    deliver(&story, "a1 b1 c1 d-1");
    expect(&story, "send a1 b1 c1 d-1");
    reply(&story, 0, "uuus");
    assert_string_equal(fail_all_for(&story, RETRY_FOR / 2), "ack only 4");
    assert_string_equal(fail_all_for(&story, RETRY_FOR / 2), "");
    assert_true(window_is_failing(story.window));
    assert_string_equal(fail_all_for(&story, RETRY_FOR), "close, subscribe");
    end(&story);
}

TEST(a_witness_that_fails_too_shows_an_outage)
{
    struct story story = begin(options_for(2, REQUEUE_NEVER), 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    reply(&story, 0, "su");
    expect(&story, "send b1");
    reply(&story, 0, "u");
    expect(&story, "probe a1");
    reply(&story, 0, "u");
    expect(&story, "ack only 1");
    assert_string_equal(fail_all_for(&story, RETRY_FOR / 2), "");
    end(&story);
}

TEST(a_later_write_waits_for_the_witness_on_its_document)
{
    struct story story = begin(options_for(2, REQUEUE_NEVER), 0);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    reply(&story, 0, "su");
    deliver(&story, "a2 c1");
    expect(&story, "send b1");
    reply(&story, 0, "u");
    expect(&story, "probe a1");
    reply(&story, 0, "s");
    expect(&story, "send b1");
    reply(&story, 0, "s");
    expect(&story, "ack 2, send a2 c1");
    end(&story);
}

TEST(one_message_with_nothing_to_compare_is_parked_after_retry_for)
{
    struct story story = begin(options_for(1, REQUEUE_ONCE), 0);
    deliver(&story, "a1");
    assert_string_equal(fail_all_for(&story, RETRY_FOR - PAUSE), "");
    assert_string_equal(fail_all_for(&story, 3 * PAUSE), "park 1 as refused");
    end(&story);
}

TEST(one_message_is_not_parked_while_even_a_delete_fails)
{
    struct story story = begin(options_for(1, REQUEUE_NEVER), 0);
    deliver(&story, "a1");
    expect(&story, "send a1");
    reply(&story, 0, "u");
    for (; story.now <= RETRY_FOR; story.now += PAUSE) {
        expect(&story, "send a1");
        reply(&story, 0, "u");
        expect(&story, "probe");
        reply(&story, 0, "u");
    }
    expect(&story, "close, probe");
    end(&story);
}

TEST(a_few_at_the_end_of_an_input_are_parked_too)
{
    struct window_options options = options_for(3, REQUEUE_NEVER);
    options.finite = true;
    struct story story = begin(options, 0);
    deliver(&story, "a1 b1 c1");
    assert_string_equal(fail_all_for(&story, RETRY_FOR - PAUSE), "");
    assert_non_null(strstr(fail_all_for(&story, 3 * PAUSE), "as refused"));
    end(&story);
}

TEST(a_new_write_is_not_delayed_by_an_unexplained_one)
{
    struct story story = begin(options_for(1, REQUEUE_NEVER), 0);
    deliver(&story, "a1");
    expect(&story, "send a1");
    reply(&story, 0, "u");
    expect(&story, "send a1");
    reply(&story, 0, "u");
    expect(&story, "probe");
    reply(&story, 0, "s");
    deliver(&story, "b1");
    expect(&story, "send b1");
    reply(&story, 0, "s");
    expect(&story, "send a1");
    reply(&story, 0, "u");
    expect(&story, "probe b1");
    end(&story);
}

TEST(other_indexes_are_written_acked_and_reported)
{
    struct story story = begin_several(INDEX_DOWN_WAIT, 100);
    deliver(&story, "x1 a1");
    expect(&story, "send x1 a1");
    reply(&story, 0, "ds");
    deliver(&story, "x2 b1");
    expect(&story, "ack only 2, send b1");
    reply(&story, 0, "s");
    expect(&story, "ack only 4");
    assert_int_equal(story.reported, 2);
    expect_after(&story, PAUSE, "send x2");
    reply(&story, 0, "s");
    expect(&story, "ack only 1, ack only 3");
    assert_int_equal(story.reported, 4);
    assert_false(window_is_failing(story.window));
    end(&story);
}

TEST(nothing_overtakes_a_stuck_message_with_the_same_document)
{
    struct story story = begin_several(INDEX_DOWN_WAIT, 100);
    deliver(&story, "x1,a1 a2,b1 b2 c1");
    expect(&story, "send x1 a2 b1, send c1");
    reply(&story, 0, "dss");
    reply(&story, 0, "s");
    expect(&story, "ack only 4, send b2");
    reply(&story, 0, "s");
    expect(&story, "");
    end(&story);
}

TEST(waiting_requeues_after_retry_for_and_subscribes_at_once)
{
    struct story story = begin_several(INDEX_DOWN_WAIT, 2);
    deliver(&story, "x1 x2");
    expect(&story, "send x2");
    reply(&story, 0, "d");
    expect(&story, "stall");
    expect_after(&story, RETRY_FOR, "send x2");
    reply(&story, 0, "d");
    expect(&story, "close, subscribe");
    end(&story);
}

TEST(parking_begins_at_half_the_window_or_after_retry_for)
{
    struct story story = begin_several(INDEX_DOWN_PARK, 4);
    deliver(&story, "x1 a1");
    expect(&story, "send x1 a1");
    reply(&story, 0, "ds");
    deliver(&story, "x2");
    expect_after(&story, MAX_WAIT / 100, "ack only 2");
    window_flush(story.window);
    expect(&story, "");
    expect_after(&story, PAUSE, "send x2");
    reply(&story, 0, "d");
    expect_after(&story, 5 * SECOND, "send x2");
    reply(&story, 0, "d");
    expect(&story, "park 3 as index_down, send x1");
    end(&story);

    story = begin_several(INDEX_DOWN_PARK, 100);
    deliver(&story, "x1 a1");
    expect(&story, "send x1 a1");
    reply(&story, 0, "ds");
    expect_after(&story, RETRY_FOR / 2, "ack only 2, send x1");
    reply(&story, 0, "d");
    expect_after(&story, RETRY_FOR / 2, "send x1");
    reply(&story, 0, "d");
    expect(&story, "park 1 as index_down");
    end(&story);
}

/* Like fail_all_for, on an engine that turns away any request of more than one write. */
static const char *fail_one_at_a_time(struct story *story, const char *verdict, int64_t duration)
{
    for (const int64_t end = story->now + duration; story->now < end; story->now += PAUSE / 10) {
        const char *said = actions(story);
        if (said[0] != '\0' && strcmp(said, "probe") != 0 && strncmp(said, "send", 4) != 0)
            return said;
        while (story->request_count > 0) {
            const struct request *request = story->requests[0];
            const char *alone = request->kind == REQUEST_PROBE ? "s" : verdict;
            reply(story, 0, request->count == 1 ? alone : &"bbbbbbbb"[8 - request->count]);
        }
    }
    return "";
}

TEST(a_busy_moment_of_the_engine_does_not_requeue_what_is_to_be_parked)
{
    static const char *const cases[][2] = {{"d", "park 1 as index_down"},
                                           {"u", "park 1 as refused"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct story story = begin_several(INDEX_DOWN_PARK, 100);
        deliver(&story, "a1");
        expect_after(&story, MAX_WAIT, "send a1");
        reply(&story, 0, "b");
        story.now += 10 * SECOND;
        assert_string_equal(fail_one_at_a_time(&story, cases[i][0], 2 * RETRY_FOR), cases[i][1]);
        end(&story);
    }
}

TEST(writes_that_take_turns_at_a_sick_index_wait_out_retry_for_together)
{
    struct story story = begin_several(INDEX_DOWN_PARK, 100);
    deliver(&story, "a1,b1,c1,d1");
    assert_string_equal(fail_one_at_a_time(&story, "d", RETRY_FOR), "");
    assert_string_equal(fail_one_at_a_time(&story, "d", RETRY_FOR / 2), "park 1 as index_down");
    end(&story);
}

TEST(one_failed_write_among_stored_ones_delays_no_other)
{
    struct story story = begin_several(INDEX_DOWN_PARK, 4);
    deliver(&story, "a1 b1");
    expect(&story, "send a1 b1");
    reply(&story, 0, "ds");
    deliver(&story, "c1 d1");
    expect(&story, "ack only 2, send c1 d1");
    reply(&story, 0, "ss");
    expect_after(&story, 10 * SECOND, "ack only 3, ack only 4, send a1");
    reply(&story, 0, "d");
    deliver(&story, "e1 f1");
    expect(&story, "send e1 f1");
    end(&story);
}

TEST(an_index_that_fails_without_saying_why_can_be_parked_too)
{
    struct story story = begin_several(INDEX_DOWN_PARK, 2);
    deliver(&story, "a1 b1");
    assert_string_equal(fail_all_for(&story, 4 * SECOND), "stall");
    assert_non_null(strstr(fail_all_for(&story, 10 * SECOND), "as index_down"));
    end(&story);
}

TEST(suspects_in_many_indexes_or_on_one_document_are_an_outage)
{
    static const char *const loads[] = {"x1 y1", "a1 a2"};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        struct story story = begin_several(INDEX_DOWN_WAIT, 100);
        deliver(&story, loads[i]);
        assert_string_equal(fail_all_for(&story, 2 * RETRY_FOR), "close, subscribe");
        end(&story);
    }
}

TEST(suspects_that_are_slow_to_fail_take_turns_with_the_others)
{
    struct story story = begin_several(INDEX_DOWN_WAIT, 100);
    deliver(&story, "x1 y1");
    expect(&story, "send x1 y1");
    reply(&story, 0, "uu");
    deliver(&story, "a1 b1");
    expect(&story, "send x1");
    story.now += 2 * SECOND;
    reply(&story, 0, "u");
    expect(&story, "probe");
    reply(&story, 0, "s");
    expect(&story, "send a1 b1");
    end(&story);
}

TEST(the_oldest_failing_index_does_not_take_every_turn)
{
    struct window_options options = options_for(2, REQUEUE_ONCE);
    options.several_indexes = true;
    options.failure.max_backoff = 50 * MILLISECOND;
    struct story story = begin(options, 0);
    deliver(&story, "x1 y1");
    assert_string_equal(fail_all_for(&story, 3 * PAUSE), "");
    while (strcmp(actions(&story), "send x1") == 0 && story.now < RETRY_FOR) {
        reply(&story, 0, "u");
        expect(&story, "probe");
        reply(&story, 0, "s");
        story.now += PAUSE;
    }
    assert_string_equal(buffer_string(&story.said), "send y1");
    end(&story);
}

TEST(a_whole_write_stands_for_an_update_but_not_the_reverse)
{
    static const char *const loads[][2] = {{"a1 b+1", "probe a1"}, {"a+1 b1", "probe"}};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        struct story story = begin(options_for(2, REQUEUE_NEVER), 0);
        deliver(&story, loads[i][0]);
        actions(&story);
        reply(&story, 0, "su");
        actions(&story);
        reply(&story, 0, "u");
        expect(&story, loads[i][1]);
        end(&story);
    }
}

TEST(a_dry_run_of_an_acked_write_can_stand_for_a_witness)
{
    struct window_options options = options_for(1, REQUEUE_NEVER);
    options.has_dry_runs = true;
    struct story story = begin(options, 0);
    deliver(&story, "a1");
    expect(&story, "send a1");
    reply(&story, 0, "s");
    deliver(&story, "b1");
    expect(&story, "ack 1, send b1");
    reply(&story, 0, "u");
    expect(&story, "send b1");
    reply(&story, 0, "u");
    expect(&story, "probe a1");
    assert_true(story.requests[0]->operations[0]->dry_run);
    reply(&story, 0, "u");
    for (int i = 0; i < 2; i++) { /* That shows an outage, so not even one message is parked. */
        expect_after(&story, RETRY_FOR / 2, "send b1");
        reply(&story, 0, "u");
        if (i == 0) {
            expect(&story, "probe a1");
            reply(&story, 0, "u");
        }
    }
    expect(&story, "close, subscribe");
    end(&story);
}

TEST(an_outage_of_every_index_uses_up_few_deliveries)
{
    struct window_options options = options_for(2, REQUEUE_NEVER);
    options.several_indexes = true;
    struct story story = begin(options, 20);
    for (int64_t wait = RETRY_FOR; wait <= 2 * RETRY_FOR; wait *= 2) {
        deliver(&story, "x1 y1");
        expect(&story, "send x1 y1");
        reply(&story, 0, "dd");
        expect_after(&story, RETRY_FOR, "send x1 y1");
        reply(&story, 0, "dd");
        expect(&story, "close, probe");
        story.now += wait - PAUSE;
        reply(&story, 0, "d");
        expect_after(&story, PAUSE, "probe");
        reply(&story, 0, "d");
        expect(&story, "subscribe");
        window_on_subscribed(story.window, 20, story.now);
    }
    end(&story);
}

TEST(when_every_index_fails_nothing_is_parked)
{
    struct story story = begin_several(INDEX_DOWN_PARK, 2);
    deliver(&story, "x1 y1");
    expect(&story, "send x1 y1");
    reply(&story, 0, "dd");
    expect(&story, "stall");
    end(&story);
}

TEST(a_lower_version_that_is_coalesced_away_counts_as_stale)
{
    struct story story = begin(options_for(4, REQUEUE_NEVER), 0);
    deliver(&story, "a@2 a@5 a@3 a@6");
    expect(&story, "send a@6");
    reply(&story, 0, "s");
    expect(&story, "ack 4");
    assert_int_equal(story.stale, 1);
    end(&story);
}
