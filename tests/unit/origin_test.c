#include <stdlib.h>

#include "model/message.h"
#include "unit.h"

#define NOW (1767607200 * SECOND) /* 2026-01-05T10:00:00Z */

static bool read_header(const char *name, const char *value, struct origin *origin,
                        struct error *error)
{
    struct buffer attributes = {0};
    attribute_append_string(&attributes, ATTRIBUTE_HEADER, name, text_of(value));
    struct message *message = message_of(buffer_text(&attributes), TEXT(""));
    *origin = (struct origin){0};
    const bool good = origin_read_headers(message, NOW, origin, error);
    free(message);
    buffer_free(&attributes);
    return good;
}

/* Takes the message, and returns what a replay of it delivers at `wall`. */
static struct message *park_and_replay(struct message *message, int64_t wall)
{
    struct buffer attributes = {0};
    struct error error;
    buffer_append(&attributes, message_attributes(message));
    origin_append_headers(message, &attributes);
    free(message);
    message = message_of(buffer_text(&attributes), TEXT(""));
    message->origin = (struct origin){.arrival.at = wall};
    assert_true(origin_read_headers(message, wall, &message->origin, &error));
    buffer_free(&attributes);
    return message;
}

TEST(a_date_is_iso_8601_or_seconds_or_milliseconds)
{
    static const char *const dates[] = {"2026-01-05T10:00:00Z", "2026-01-05T11:00:00+01:00",
                                        "1767607200", "1767607200000"};
    for (size_t i = 0; i < COUNT_OF(dates); i++) {
        struct origin origin;
        struct error error;
        assert_true(read_header(AS_OF_HEADER, dates[i], &origin, &error));
        assert_int_equal(origin.as_of, NOW);
        assert_false(origin.is_replayed);
    }
}

TEST(a_date_that_is_unreadable_or_over_a_minute_ahead_is_refused)
{
    static const char *const dates[] = {
        "", "yesterday", "0", "-5", "2026-01-05T10:01:01Z", "9223372036854775807"};
    struct origin origin;
    struct error error;
    for (size_t i = 0; i < COUNT_OF(dates); i++) {
        assert_false(read_header(AS_OF_HEADER, dates[i], &origin, &error));
        assert_false(read_header(RECEIVED_HEADER, dates[i], &origin, &error));
        assert_contains(error.text, RECEIVED_HEADER);
    }
    assert_true(read_header(AS_OF_HEADER, "2026-01-05T10:01:00Z", &origin, &error));
}

TEST(a_time_of_receipt_alone_has_no_receiver)
{
    struct origin origin;
    struct error error;
    assert_true(read_header(RECEIVED_HEADER, "2026-01-05T10:00:00Z", &origin, &error));
    assert_true(origin.is_replayed);
    assert_memory_equal(&origin.arrival, (&(struct arrival){.at = NOW, .not_before = NOW}),
                        sizeof(struct arrival));
}

TEST(a_catchups_copy_is_parked_with_the_earliest_time_it_may_have_come)
{
    struct message *message = message_of(TEXT(""), TEXT(""));
    message->origin = (struct origin){.arrival.at = NOW, .copied_since = NOW - 60 * SECOND};
    for (int64_t i = 1; i <= 2; i++) {
        message = park_and_replay(message, NOW + i * SECOND);
        assert_int_equal(origin_date(&message->origin), NOW - 60 * SECOND);
        assert_int_equal(message->origin.copied_since, NOW - 60 * SECOND);
    }
    free(message);
}

TEST(the_first_arrival_and_a_lanes_date_survive_every_parking)
{
    const struct arrival first = {
        .at = NOW + 123456, .not_before = NOW - 7, .receiver = UINT64_MAX - 1, .series = NOW + 1};
    struct message *message = message_of(TEXT(""), TEXT(""));
    message->origin = (struct origin){.arrival = first, .as_of = NOW - 999999, .is_guessed = true};
    for (int64_t i = 1; i <= 2; i++) {
        message = park_and_replay(message, NOW + i * 100 * SECOND);
        assert_true(message->origin.is_replayed);
        assert_memory_equal(&message->origin.arrival, &first, sizeof(first));
        assert_int_equal(message->origin.as_of, NOW - 999999);
    }
    free(message);
}
