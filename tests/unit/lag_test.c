/* The time of a change: reading it, and remembering it while the change is unsettled. */
#include <stdlib.h>

#include "fixture.h"
#include "pipeline/backlog.h"
#include "story.h"

#define NOW (1767225600 * SECOND) /* 2026-01-01 */
#define NO_TIME (-1)

/* In milliseconds. Whatever its time, the message must be written. */
static int64_t age_of(const char *mapping, const char *body, const char *attributes)
{
    struct settings settings;
    struct error error;
    struct buffer source = {0};
    buffer_format(&source, "mapping = { index = \"a\"; %s };", mapping);
    if (!fixture_settings(&settings, buffer_text(&source), NULL, NEED_INDEX, &error))
        fail_msg("%s", error.text);
    struct mapper *mapper = mapper_create(&settings.defaults.mapping, &settings.sink, &error);
    assert_non_null(mapper);
    struct message *message = fixture_message(text_of(body), attributes);
    const int64_t time = mapper_find_time(mapper, message, NOW);
    struct plan *plan = mapper_map(mapper, message, NOW);
    assert_true(plan->count > 0 && mapper_last_time(mapper) == time);
    free(plan);
    free(message);
    mapper_destroy(mapper);
    settings_free(&settings);
    buffer_free(&source);
    return time != NEVER ? (NOW - time) / MILLISECOND : NO_TIME;
}

static int64_t age_of_field(const char *json)
{
    struct buffer body = {0};
    buffer_format(&body, "{\"id\":1,\"at\":%s}", json);
    const int64_t age = age_of("time = \"{/at}\";", buffer_string(&body), NULL);
    buffer_free(&body);
    return age;
}

TEST(a_time_is_read_in_any_unit)
{
    static const char *const times[] = {"1767225000",
                                        "1767225000.0",
                                        "\"1767225000\"",
                                        "1767225000000",
                                        "1767225000000000",
                                        "1767225000000000000",
                                        "\"2025-12-31T23:50:00Z\"",
                                        "\"2026-01-01 00:50:00+01:00\""};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        assert_int_equal(age_of_field(times[i]), 600000);
    assert_int_equal(age_of("", "{\"id\":1}", "timestamp=1767225599"), 1000);
    assert_int_equal(
        age_of("", "{\"id\":1}", "timestamp=1767225599 header.timestamp_in_ms=1767225599750"), 250);
    assert_int_equal(
        age_of("format = \"array\"; time = \"{/at}\";",
               "[{\"id\":1,\"at\":1767225599},{\"id\":2,\"at\":1767225590},{\"id\":3}]", NULL),
        10000);
}

TEST(an_unusable_time_is_none)
{
    static const char *const times[] = {"null",
                                        "true",
                                        "{}",
                                        "[]",
                                        "\"\"",
                                        "\"soon\"",
                                        "0",
                                        "-1",
                                        "86400",
                                        "\"0001-01-01T00:00:00Z\"",
                                        "\"9999-12-31\"",
                                        "1767225661",
                                        "99999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        assert_int_equal(age_of_field(times[i]), NO_TIME);
    assert_int_equal(age_of("", "{\"id\":1}", NULL), NO_TIME);
    assert_int_equal(age_of("time = \"\";", "{\"id\":1}", "timestamp=1767225599"), NO_TIME);
}

TEST(a_time_that_no_message_could_give_is_a_wrong_setting)
{
    struct buffer out = {0};
    assert_contains(
        fixture_map("mapping = { index = \"a\"; time = \"at\"; };", TEXT("{}"), NULL, &out),
        "write {/at}");
    assert_contains(
        fixture_map("mapping = { index = \"a\"; time = \"{item/at}\"; };", TEXT("{}"), NULL, &out),
        "from the message alone");
    buffer_free(&out);
}

TEST(presets_read_the_time_of_the_source)
{
    static const char *const cases[][2] = {
        {"preset = \"debezium\";", "{\"op\":\"c\",\"ts_ms\":1767225599000,\"after\":{\"id\":1},"
                                   "\"source\":{\"ts_ms\":1767225000000}}"},
        {"preset = \"debezium\";",
         "{\"payload\":{\"op\":\"d\",\"before\":{\"id\":1},\"source\":{\"ts_ms\":1767225000000}}}"},
        {"preset = \"debezium-flat\";",
         "{\"id\":1,\"__deleted\":\"false\",\"__source_ts_ms\":1767225000000}"},
        {"preset = \"maxwell\";", "{\"type\":\"insert\",\"ts\":1767225000,\"data\":{\"id\":1}}"},
        {"preset = \"logs\";", "{\"@t\":\"2025-12-31T23:50:00Z\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(age_of(cases[i][0], cases[i][1], "timestamp=1767225599"), 600000);
}

TEST(the_backlog_knows_its_oldest_change)
{
    static const int64_t times[] = {5, 2, 7, 2, 4, 9}, oldest[] = {2, 2, 2, 2, 4, 9};
    struct backlog backlog;
    struct error error;
    backlog_init(&backlog, &(struct log){0});
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct message *message = fixture_message(TEXT(""), NULL);
        message->changed_at = times[i];
        assert_true(backlog_push(&backlog, message, false));
    }
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_int_equal(backlog_oldest_change(&backlog), oldest[i]);
        free(backlog_pop(&backlog, &error));
    }
    assert_int_equal(backlog_oldest_change(&backlog), NEVER);
    backlog_clear(&backlog);
}

#define expect_oldest(story, time)                                                                 \
    assert_int_equal(window_oldest_change((story)->window, (story)->now), time)

/* A message without a time came at 0, and has been given back. */
static struct story begin_after_a_loss(void)
{
    struct story story = begin(options_for(1, REQUEUE_ONCE), 0);
    deliver(&story, "a1");
    window_on_lost(story.window, story.now);
    expect(&story, "");
    expect_after(&story, RETRY_FOR, "subscribe");
    expect_oldest(&story, 0);
    window_on_subscribed(story.window, 0, story.now);
    expect_oldest(&story, 0);
    return story;
}

TEST(a_requeue_does_not_make_a_change_new)
{
    struct story story = begin_after_a_loss();
    story.returns = 1;
    deliver(&story, "a1");
    expect_after(&story, RETRY_FOR - GATHERING, "");
    expect_after(&story, GATHERING, "send a1");
    expect_oldest(&story, 0);
    reply(&story, 0, "s");
    expect(&story, "ack 2");
    expect_oldest(&story, NEVER);
    deliver(&story, "b1");
    expect_oldest(&story, story.now);
    end(&story);
}

TEST(a_change_that_went_to_another_consumer_is_forgotten)
{
    struct story story = begin_after_a_loss();
    story.now += 5 * SECOND;
    expect_oldest(&story, NEVER);
    window_on_lost(story.window, story.now);
    expect(&story, "");
    expect_oldest(&story, NEVER);
    end(&story);
}

TEST(a_nacked_change_is_remembered_and_a_skipped_message_is_none)
{
    struct window_options options = options_for(1, REQUEUE_ALWAYS);
    options.ordered = false;
    struct story story = begin(options, 0);
    admit(&story, plan_park(REASON_NONE, TEXT("it is a marker"), (struct document_name){0}));
    expect_oldest(&story, NEVER);
    deliver(&story, "a1");
    expect(&story, "ack only 1, send a1");
    reply(&story, 0, "r");
    expect(&story, "");
    expect_after(&story, PAUSE, "nack 2");
    expect_oldest(&story, 0);
    story.now += 5 * SECOND;
    expect_oldest(&story, NEVER);
    end(&story);
}

TEST(a_value_falls_in_the_first_bucket_that_reaches_it)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        struct histogram histogram = {0};
        histogram_add(&histogram, histogram_bound(i, 7), 7);
        histogram_add(&histogram, histogram_bound(i, 7) + 1, 7);
        assert_int_equal(histogram.buckets[i], 1);
        assert_true(i + 1 == HISTOGRAM_BUCKETS || histogram.buckets[i + 1] == 1);
    }
}
