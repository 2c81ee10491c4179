#include "reindex/totals.h"
#include "unit.h"

#include <string.h>

#define RECORD(...)                                                                                \
    (struct record)                                                                                \
    {                                                                                              \
        .loads = (struct load_record[]){__VA_ARGS__},                                              \
        .load_count = COUNT_OF(((struct load_record[]){__VA_ARGS__}))                              \
    }

enum {
    FAILED,
    DONE
};

/* It takes 10 ticks for 100 messages, and parks one. */
static struct load_record load(const char *source, const char *command, int64_t began_at, bool done)
{
    const char *queue = strncmp(source, "queue:", 6) == 0 ? source + 6 : "";
    return (struct load_record){source,
                                command,
                                queue,
                                queue,
                                .processed = 100,
                                .parked = 1,
                                .total = 200,
                                .began_at = began_at,
                                .updated_at = began_at + 10,
                                .done = done};
}

static void expect(struct record record, size_t loads, bool finished)
{
    const struct totals totals = totals_loads(&record);
    assert_int_equal(totals.loads, loads);
    assert_int_equal(totals.processed, 100 * loads);
    assert_int_equal(totals.unfinished == NULL, finished);
}

TEST(files_add_up_and_workers_share_a_total)
{
    const struct totals totals =
        totals_loads(&RECORD(load("a", "", 0, DONE), load("b", "", 5, DONE),
                             load("queue:q", "", 20, DONE), load("queue:q", "", 21, DONE)));
    assert_int_equal(totals.total, 600);
    assert_int_equal(totals.parked, 4);
    assert_int_equal(totals.left_in_place, 2);
    assert_int_equal(totals.elapsed, 31);
    assert_int_equal(totals_loads(&(struct record){0}).elapsed, 0);
}

TEST(the_same_work_done_again_counts_once)
{
    expect(RECORD(load("a", "", 0, DONE), load("a", "", 20, DONE)), 1, true);
    expect(RECORD(load("a", "", 20, FAILED), load("a", "", 0, DONE)), 1, false);
    expect(RECORD(load("-", "x", 0, DONE), load("-", "x", 20, DONE)), 1, true);
}

TEST(other_work_counts_too)
{
    expect(RECORD(load("-", "", 0, DONE), load("-", "", 20, DONE)), 2, true);
    expect(RECORD(load("-", "x", 0, DONE), load("-", "y", 20, DONE)), 2, true);
    expect(RECORD(load("queue:q", "", 0, DONE), load("queue:q", "", 20, DONE)), 2, true);
}

TEST(only_a_later_load_of_its_source_mends_a_failed_one)
{
    expect(RECORD(load("-", "x", 0, FAILED), load("-", "y", 20, DONE)), 1, true);
    expect(RECORD(load("a", "", 0, FAILED), load("b", "", 20, DONE)), 2, false);
    expect(RECORD(load("a", "", 0, FAILED), load("a", "", 5, DONE)), 2, false);
}

TEST(a_worker_stands_in_for_another_but_not_for_its_command)
{
    expect(RECORD(load("queue:q", "", 0, FAILED), load("queue:q", "", 5, DONE)), 2, true);
    expect(RECORD(load("queue:q", "", 0, FAILED), load("queue:r", "", 5, DONE)), 2, false);
    expect(RECORD(load("queue:q", "x", 0, FAILED), load("queue:q", "", 20, DONE)), 2, false);
    expect(RECORD(load("queue:q", "x", 0, FAILED), load("queue:q", "x", 20, DONE)), 1, true);
}

TEST(a_resumed_run_forgets_earlier_loads)
{
    struct record record = RECORD(load("a", "", 0, FAILED), load("b", "", 20, DONE));
    record.loads_since = 20;
    expect(record, 1, true);
}

TEST(a_later_load_has_a_later_stamp_whatever_its_clock_says)
{
    struct record record = RECORD(load("a", "", 3600, DONE), load("a", "", 0, FAILED));
    record.load_count = 1;
    record.loads[1] = load("a", "", record_stamp(&record, 20), FAILED);
    record.load_count = 2;
    expect(record, 1, false);
    record.loads_since = record_stamp(&record, 40);
    expect(record, 0, true);
    assert_int_equal(record_stamp(&record, 9000), 9000);
}

TEST(a_failed_stream_may_be_loaded_from_another_start)
{
    expect(RECORD(load("stream:s", "", 0, FAILED), load("stream:s@9", "", 20, DONE)), 1, true);
    expect(RECORD(load("stream:s", "", 0, DONE), load("stream:s@9", "", 20, DONE)), 2, true);
    expect(RECORD(load("a@1", "", 0, FAILED), load("a@2", "", 20, DONE)), 2, false);
}

TEST(only_a_later_command_mends_a_deleted_queue)
{
    struct record record = RECORD(load("queue:q", "x", 0, FAILED), load("queue:q", "", 20, DONE));
    assert_false(totals_have_lost(&record, "q", true));
    assert_true(totals_have_lost(&record, "q", false));
    assert_false(totals_have_lost(&record, "r", false));
    record.loads[0].lost_queue = true;
    assert_true(totals_have_lost(&record, "q", true));
    record.loads[1].command = "x";
    assert_false(totals_have_lost(&record, "q", false));
}

TEST(a_queue_that_its_first_worker_has_yet_to_declare_is_not_lost)
{
    struct record record = RECORD(load("queue:q", "", 0, FAILED));
    record.loads[0].made_queue = true;
    record.loads[0].processed = 0;
    assert_false(totals_have_lost(&record, "q", false));
}

TEST(an_unfinished_load_may_write_late_unless_its_queue_will_tell)
{
    assert_false(totals_may_write_late(&RECORD(load("a", "", 0, DONE)), ""));
    assert_true(totals_may_write_late(&RECORD(load("a", "", 0, FAILED)), ""));
    assert_true(totals_may_write_late(&RECORD(load("queue:q", "", 0, FAILED)), "r"));
    assert_false(totals_may_write_late(&RECORD(load("queue:q", "", 0, FAILED)), "q"));
}

TEST(a_queue_counts_only_its_own_workers)
{
    const struct record record = RECORD(
        load("a", "", 0, DONE), load("queue:r", "", 0, DONE), load("queue:q", "x", 0, FAILED),
        load("queue:q", "x", 20, FAILED), load("queue:q", "", 21, DONE));
    const struct queue_totals totals = totals_queue(&record, "q");
    assert_int_equal(totals.processed, 200);
    assert_int_equal(totals.parked, 2);
    assert_true(totals.interrupted);
    assert_false(totals_queue(&record, "r").interrupted);
}

TEST(a_queue_has_the_latest_total_that_was_given)
{
    struct record record = RECORD(load("queue:q", "", 20, DONE), load("queue:q", "", 0, DONE),
                                  load("queue:q", "", 40, DONE));
    record.loads[0].total = 150;
    record.loads[2].total = 0;
    assert_int_equal(totals_queue(&record, "q").total, 150);
}

TEST(a_dead_letter_queue_is_counted_once_from_its_lowest_depth)
{
    struct record record = RECORD(load("queue:q", "", 5, DONE), load("queue:q", "", 0, DONE),
                                  load("queue:r", "", 0, DONE));
    record.loads[0].dead_before = 7;
    record.loads[1].dead_before = 3;
    assert_int_equal(totals_dead_before(&record, 0), 3);
    assert_true(totals_dead_before(&record, 1) < 0);
    assert_int_equal(totals_dead_before(&record, 2), 0);
}

TEST(shrinking_by_exactly_the_limit_is_allowed)
{
    assert_false(totals_has_shrunk(1000, 900, 10));
    assert_true(totals_has_shrunk(1000, 899, 10));
    assert_true(totals_has_shrunk(1000, 999, 0));
    assert_false(totals_has_shrunk(1000, 2000, 0));
    assert_false(totals_has_shrunk(1000, 0, 100));
}
