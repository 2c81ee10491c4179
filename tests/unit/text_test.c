#include "common/base/backoff.h"
#include "common/base/base64.h"
#include "common/base/instant.h"
#include "unit.h"

TEST(only_a_star_is_special_in_a_pattern)
{
    static const struct {
        const char *text, *pattern;
        bool matches;
    } cases[] = {
        {"", "*", true},           {"", "", true},
        {"a", "", false},          {"logs-1", "logs-*", true},
        {"logs", "logs-*", false}, {"a.b.c", "*.b.*", true},
        {"aba", "ab*ba", false},   {"abxbc", "a*b*c", true},
        {"abc", "a?c", false},     {"a[b", "a[b", true},
        {"xaab", "*ab*", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (text_matches(text_of(cases[i].text), text_of(cases[i].pattern)) != cases[i].matches)
            fail_msg("%s against %s", cases[i].text, cases[i].pattern);
}

TEST(integers_use_the_whole_range_and_no_more)
{
    struct buffer out = {0};
    int64_t value;
    assert_true(text_to_integer(TEXT("-9223372036854775808"), &value));
    buffer_append_integer(&out, value);
    assert_text(buffer_text(&out), "-9223372036854775808");
    for (struct text bad = TEXT("9223372036854775808||-|+1|1 |1.0"); bad.size > 0;)
        assert_false(text_to_integer(text_cut(&bad, '|'), &value));
    buffer_free(&out);
}

TEST(base64_round_trips_every_padding)
{
    for (size_t size = 0; size <= 4; size++) {
        struct buffer encoded = {0}, decoded = {0};
        const struct text bytes = {.data = "\xFF\0\xFE\0", .size = size};
        base64_encode(bytes, &encoded);
        assert_true(base64_decode(buffer_text(&encoded), &decoded));
        assert_true(text_equal(buffer_text(&decoded), bytes));
        buffer_free(&encoded);
        buffer_free(&decoded);
    }
}

TEST(instants_come_in_many_spellings)
{
    static const char *const cases[][2] = {
        {"2024-02-29", "2024-02-29T00:00:00.000Z"},
        {"2026-01-05 10:00", "2026-01-05T10:00:00.000Z"},
        {"2026-01-01T00:30:00+0100", "2025-12-31T23:30:00.000Z"},
        {"2026-01-05t10:00:00,5-03", "2026-01-05T13:00:00.500Z"},
        {"2026-01-05T10:00:00.1234567Z", "2026-01-05T10:00:00.123456700Z"},
        {"0000-01-01", "0000-01-01T00:00:00.000Z"},
        {"1767657599", "2026-01-05T23:59:59.000Z"},
        {"1767657599.25", "2026-01-05T23:59:59.250Z"},
        {"1767657599900", "2026-01-05T23:59:59.900Z"},
        {"1767657599900001", "2026-01-05T23:59:59.900001Z"},
        {"1767657599900000001", "2026-01-05T23:59:59.900000001Z"},
        {"315532800", "1980-01-01T00:00:00.000Z"},
        {"4133980799999", "2100-12-31T23:59:59.999Z"},
    };
    struct instant instant;
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++, out.size = 0) {
        assert_true(instant_parse(text_of(cases[i][0]), &instant));
        instant_append_iso8601(&out, instant);
        assert_text(buffer_text(&out), cases[i][1]);
    }
    for (struct text bad =
             TEXT("2026-02-29|2026-13-01|2026-01-05T24:00|01/02/"
                  "2026||12ms|315532799|4133980800|2026-01-05T10:00Zx|9999-12-31T23:59-01");
         bad.size > 0;)
        assert_false(instant_parse(text_cut(&bad, '|'), &instant));
    buffer_free(&out);
}

TEST(pauses_double_up_to_the_longest)
{
    static const int64_t ceilings[] = {100, 200, 400, 500, 500};
    struct backoff backoff = {.first = 100, .longest = 500};
    for (size_t i = 0; i < COUNT_OF(ceilings); i++) {
        const int64_t pause = backoff_next(&backoff);
        assert_in_range(pause, ceilings[i] / 2, ceilings[i]);
    }
    backoff_reset(&backoff);
    assert_true(backoff_next(&backoff) <= 100);
}
