#include "journal/lane.h"

#include "common/base/duration.h"
#include "unit.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define START (500000 * HOUR)
#define AT(minutes) (START + (minutes) * MINUTE)

static struct lane subscribe(bool is_alone, bool was_empty, int64_t wall)
{
    struct lane lane = {.idle = 5 * MINUTE};
    lane_on_subscribed(&lane, is_alone, was_empty, wall);
    return lane;
}

/* Delivers and acks one message, and returns its date. */
static int64_t pass(struct lane *lane, struct lane_marks *marks, bool redelivered, int64_t wall)
{
    lane_on_delivery(lane, redelivered, wall);
    lane_merge(lane, marks, wall);
    const int64_t date = lane_date(lane, wall);
    lane_on_empty(lane, wall);
    return date;
}

TEST(a_republish_starts_with_the_first_message_after_a_silence)
{
    struct lane_marks marks = {0};
    struct lane lane = subscribe(true, true, AT(0));
    assert_int_equal(pass(&lane, &marks, false, AT(1)), AT(1));
    assert_int_equal(pass(&lane, &marks, false, AT(5)), AT(1));
    assert_int_equal(pass(&lane, &marks, false, AT(9)), AT(1));
    assert_int_equal(pass(&lane, &marks, false, AT(15)), AT(15));
}

TEST(a_lane_that_is_stuck_is_not_silent)
{
    struct lane_marks marks = {0};
    struct lane lane = subscribe(true, true, AT(0));
    lane_on_delivery(&lane, false, AT(1));
    lane_merge(&lane, &marks, AT(1));
    assert_int_equal(pass(&lane, &marks, false, AT(30)), AT(1));
}

TEST(the_date_of_a_republish_outlives_its_consumer)
{
    struct lane_marks marks = {0};
    struct lane lane = subscribe(true, true, AT(0));
    pass(&lane, &marks, false, AT(1));
    lane = subscribe(true, false, AT(60));
    assert_int_equal(pass(&lane, &marks, false, AT(60)), AT(1));
}

TEST(a_backlog_dates_from_when_a_consumer_last_saw_the_lane_idle)
{
    struct lane_marks marks = {0};
    struct lane lane = subscribe(true, true, AT(0));
    assert_true(lane_has_news(&lane, marks, AT(20)));
    lane_on_unsubscribed(&lane, marks, AT(20));
    lane_merge(&lane, &marks, AT(21));
    lane = subscribe(true, false, AT(60));
    assert_int_equal(pass(&lane, &marks, false, AT(60)), AT(20));
}

TEST(the_silence_of_a_standby_proves_nothing)
{
    struct lane_marks marks = {0};
    struct lane active = subscribe(true, true, AT(0)), standby = subscribe(false, false, AT(0));
    for (int minute = 1; minute < 20; minute++)
        pass(&active, &marks, false, AT(minute));
    assert_false(lane_has_news(&standby, marks, AT(60)));
    struct lane other = standby;
    assert_int_equal(
        pass(&other, &(struct lane_marks){marks.quiet_at, marks.busy_until}, true, AT(60)), AT(1));
    assert_int_equal(pass(&standby, &marks, false, AT(20)), AT(1));
}

TEST(a_lanes_date_is_at_most_a_day_ago)
{
    struct lane_marks marks = {0};
    struct lane lane = subscribe(true, false, AT(30));
    assert_int_equal(pass(&lane, &marks, false, AT(30)), START - 23 * HOUR);
}
