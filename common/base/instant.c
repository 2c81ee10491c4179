#include "common/base/instant.h"

#include <time.h>

#define BILLION 1000000000
#define DAY 86400
#define EARLIEST INT64_C(-62167219200) /* 0000-01-01 */
#define LATEST INT64_C(253402300799)   /* 9999-12-31 */
#define YEAR_1980 INT64_C(315532800)
#define YEAR_2101 INT64_C(4133980800)

static bool is_digit_at(struct text text, size_t at)
{
    return at < text.size && text.data[at] >= '0' && text.data[at] <= '9';
}

static bool take_digits(struct text *rest, size_t count, int64_t most, int64_t *value)
{
    return rest->size >= count && is_digit_at(*rest, 0) &&
           text_to_integer(text_take(rest, count), value) && *value <= most;
}

/* In billionths. */
static int32_t take_fraction(struct text *rest)
{
    int32_t fraction = 0;
    if (!is_digit_at(*rest, 1) || !text_skip(rest, ".,"))
        return 0;
    for (int32_t weight = BILLION / 10; is_digit_at(*rest, 0); weight /= 10) {
        fraction += (rest->data[0] - '0') * weight;
        *rest = text_after(*rest, 1);
    }
    return fraction;
}

/* Counting years from March puts the leap day last. 400 more years keep the divisions positive. */
static int64_t days_since_1970(int64_t year, int64_t month, int64_t day)
{
    const int64_t years = year + 400 - (month <= 2), months = (month + 9) % 12;
    return years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day -
           865566;
}

static bool take_date(struct text *rest, int64_t *seconds)
{
    int64_t year, month, day;
    if (!take_digits(rest, 4, 9999, &year) || !text_skip(rest, "-") ||
        !take_digits(rest, 2, 12, &month) || !text_skip(rest, "-") ||
        !take_digits(rest, 2, 31, &day) || month == 0 || day == 0)
        return false;
    const int64_t days = days_since_1970(year, month, day);
    *seconds = days * DAY;
    return days < days_since_1970(year + month / 12, month % 12 + 1, 1);
}

static bool take_zone(struct text *rest, int64_t *seconds)
{
    int64_t hours, minutes = 0;
    text_skip(rest, " ");
    if (rest->size == 0 || text_skip(rest, "Zz"))
        return true;
    const int64_t sign = rest->data[0] == '-' ? -1 : 1;
    if (!text_skip(rest, "+-") || !take_digits(rest, 2, 23, &hours) ||
        ((text_skip(rest, ":") || rest->size > 0) && !take_digits(rest, 2, 59, &minutes)))
        return false;
    *seconds -= sign * (hours * 3600 + minutes * 60);
    return true;
}

static bool parse_iso8601(struct text rest, struct instant *instant)
{
    int64_t hours, minutes, seconds = 0;
    if (!take_date(&rest, &instant->seconds))
        return false;
    if (rest.size == 0)
        return true;
    if (!text_skip(&rest, "Tt ") || !take_digits(&rest, 2, 23, &hours) || !text_skip(&rest, ":") ||
        !take_digits(&rest, 2, 59, &minutes))
        return false;
    if (text_skip(&rest, ":")) {
        if (!take_digits(&rest, 2, 60, &seconds))
            return false;
        instant->nanoseconds = take_fraction(&rest);
    }
    instant->seconds += hours * 3600 + minutes * 60 + seconds;
    return take_zone(&rest, &instant->seconds) && rest.size == 0;
}

static enum instant_unit find_unit(int64_t count)
{
    for (enum instant_unit unit = INSTANT_SECONDS; unit <= INSTANT_NANOSECONDS;
         unit++, count /= 1000)
        if (count >= YEAR_1980 && count < YEAR_2101)
            return unit;
    return INSTANT_BY_SIZE;
}

static bool parse_epoch(struct text rest, enum instant_unit unit, struct instant *instant)
{
    /* A unit lasts `seconds` / `per`. */
    static const struct {
        int64_t seconds, per;
    } lengths[] = {
        [INSTANT_SECONDS] = {1, 1},
        [INSTANT_MILLISECONDS] = {1, 1000},
        [INSTANT_MICROSECONDS] = {1, 1000000},
        [INSTANT_NANOSECONDS] = {1, BILLION},
        [INSTANT_DAYS] = {DAY, 1},
    };
    const bool negative = text_skip(&rest, "-");
    size_t digits = 0;
    int64_t whole;
    while (is_digit_at(rest, digits))
        digits++;
    if (!take_digits(&rest, digits, INT64_MAX, &whole))
        return false;
    if (unit == INSTANT_BY_SIZE && !negative)
        unit = find_unit(whole);
    const int64_t per = lengths[unit].per; /* 0 if no unit fits. */
    if (per == 0 || whole / per > LATEST)
        return false;
    const int64_t billionths =
        (whole % per * (BILLION / per) + take_fraction(&rest) / per) * lengths[unit].seconds;
    const int64_t seconds = whole / per * lengths[unit].seconds + billionths / BILLION;
    const int64_t part = billionths % BILLION;
    *instant = (struct instant){.seconds = seconds, .nanoseconds = (int32_t)part};
    if (negative)
        *instant = (struct instant){.seconds = -seconds - (part > 0),
                                    .nanoseconds = (int32_t)((BILLION - part) % BILLION)};
    return rest.size == 0;
}

bool instant_parse_in(struct text text, enum instant_unit unit, struct instant *instant)
{
    *instant = (struct instant){0};
    text = text_trim(text);
    const bool is_date = text.size > 4 && text.data[4] == '-';
    return (is_date ? parse_iso8601(text, instant) : parse_epoch(text, unit, instant)) &&
           instant->seconds >= EARLIEST && instant->seconds <= LATEST;
}

static struct tm break_down(struct instant instant)
{
    const time_t seconds = instant.seconds;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

void instant_append_iso8601(struct buffer *out, struct instant instant)
{
    const struct tm t = break_down(instant);
    int decimals = 9, fraction = instant.nanoseconds;
    for (; decimals > 3 && fraction % 1000 == 0; decimals -= 3)
        fraction /= 1000;
    buffer_format(out, "%04d-%02d-%02dT%02d:%02d:%02d.%0*dZ", t.tm_year + 1900, t.tm_mon + 1,
                  t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec, decimals, fraction);
}

/* strftime's own %s would read the time as local. */
static void fill_in_seconds(struct buffer *out, const char *format, int64_t seconds)
{
    for (size_t size; *format != '\0'; format += size) {
        size = format[0] == '%' && format[1] != '\0' ? 2 : 1;
        if (size == 2 && format[1] == 's')
            buffer_append_integer(out, seconds);
        else
            buffer_append(out, (struct text){.data = format, .size = size});
    }
}

void instant_append_formatted(struct buffer *out, struct instant instant, const char *format)
{
    const struct tm parts = break_down(instant);
    struct buffer rest = {0};
    fill_in_seconds(&rest, format, instant.seconds);
    const size_t room = 16 * rest.size + 64;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    out->size += strftime(buffer_reserve(out, room), room, buffer_string(&rest), &parts);
#pragma GCC diagnostic pop
    buffer_free(&rest);
}
