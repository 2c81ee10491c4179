#include "batch/concurrency.h"
#include "unit.h"

struct engine_model {
    size_t workers;  /* More requests than that wait. */
    size_t admitted; /* More than that get 429. */
    int64_t time;
};

/* With a backlog, so that every place is taken. Returns how many were refused. */
static size_t drive(struct concurrency *concurrency, struct engine_model engine, size_t requests)
{
    size_t refused = 0;
    for (size_t i = 0; i < requests; i++) {
        const size_t among = concurrency->limit;
        refused += among > engine.admitted;
        if (among > engine.admitted)
            concurrency_on_throttled(concurrency, among);
        else
            concurrency_on_reply(concurrency, among, 1000,
                                 engine.time * (int64_t)LARGER(among, engine.workers) /
                                     (int64_t)engine.workers);
    }
    return refused;
}

TEST(it_follows_what_the_engine_can_work_on)
{
    struct concurrency concurrency = concurrency_start(8);
    drive(&concurrency, (struct engine_model){.workers = 99, .admitted = 99, .time = 100000}, 30);
    assert_int_equal(concurrency.limit, 8);
    drive(&concurrency, (struct engine_model){.workers = 2, .admitted = 99, .time = 100000}, 100);
    assert_in_range(concurrency.limit, 3, 4);
    drive(&concurrency, (struct engine_model){.workers = 99, .admitted = 99, .time = 100000}, 100);
    assert_int_equal(concurrency.limit, 8);
}

TEST(harder_documents_do_not_keep_it_low)
{
    static const int64_t times[] = {15000, 20000, 25000, 200000};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct concurrency concurrency = concurrency_start(8);
        drive(&concurrency, (struct engine_model){.workers = 99, .admitted = 99, .time = 10000},
              30);
        drive(&concurrency, (struct engine_model){.workers = 99, .admitted = 99, .time = times[i]},
              250);
        assert_int_equal(concurrency.limit, 8);
    }
}

TEST(refusals_far_apart_do_not_add_up)
{
    struct concurrency concurrency = concurrency_start(8);
    for (int day = 0; day < 6; day++) {
        concurrency_on_throttled(&concurrency, 1);
        drive(&concurrency, (struct engine_model){.workers = 99, .admitted = 99, .time = 10000},
              100);
        assert_int_equal(concurrency.limit, 8);
    }
}

TEST(it_stays_under_what_is_refused_and_tries_again_ever_more_rarely)
{
    struct concurrency concurrency = concurrency_start(8);
    assert_in_range(drive(&concurrency,
                          (struct engine_model){.workers = 99, .admitted = 3, .time = 100000},
                          1000),
                    2, 5);
    assert_int_equal(concurrency.limit, 3);
    drive(&concurrency, (struct engine_model){.workers = 99, .admitted = 0, .time = 100000}, 10);
    assert_int_equal(concurrency.limit, 1);
    drive(&concurrency, (struct engine_model){.workers = 99, .admitted = 99, .time = 100000}, 100);
    assert_int_equal(concurrency.limit, 8);
}

TEST(a_trickle_does_not_raise_it)
{
    struct concurrency concurrency = concurrency_start(8);
    for (int i = 0; i < 100; i++)
        concurrency_on_reply(&concurrency, 1, 1, 1000);
    assert_int_equal(concurrency.limit, 2);
}
