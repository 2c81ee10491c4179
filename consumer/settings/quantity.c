#include "settings/quantity.h"

#include <ctype.h>

#include "common/base/memory.h"

/* Thousands of years, and still safe to add to a clock or to double. */
#define LARGEST 1e17

struct unit {
    const char *names;
    double factor;
};

static struct text take_while(struct text *rest, int (*belongs)(int))
{
    size_t size = 0;
    while (size < rest->size && belongs((unsigned char)rest->data[size]))
        size++;
    return text_take(rest, size);
}

static bool take_number(struct text *rest, double *number)
{
    const struct text whole = take_while(rest, isdigit);
    const struct text fraction = text_skip(rest, ".") ? take_while(rest, isdigit) : TEXT("");
    double digits = 0, scale = 1;
    for (size_t at = 0; at < whole.size; at++)
        digits = digits * 10 + (whole.data[at] - '0');
    for (size_t at = 0; at < fraction.size; at++) {
        digits = digits * 10 + (fraction.data[at] - '0');
        scale *= 10;
    }
    *number = digits / scale;
    return whole.size + fraction.size > 0;
}

static double find_factor(struct text name, const struct unit *units, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_find_choice(name, units[i].names) >= 0)
            return units[i].factor;
    return 0;
}

static bool parse_sum(struct text rest, const struct unit *units, size_t count, int64_t *result)
{
    double sum = 0;
    for (rest = text_trim(rest); rest.size > 0; rest = text_trim(rest)) {
        double number;
        if (!take_number(&rest, &number))
            return false;
        rest = text_trim(rest);
        const double factor = find_factor(take_while(&rest, isalpha), units, count);
        if (factor == 0)
            return false;
        sum += number * factor;
    }
    if (!(sum > 0))
        return false;
    const int64_t nearest = (int64_t)(SMALLER(sum, LARGEST) + 0.5);
    *result = LARGER(nearest, 1);
    return true;
}

bool quantity_parse_duration(struct text text, int64_t *duration)
{
    static const struct unit units[] = {
        {.names = "ns", .factor = 1e-3},
        {.names = "us", .factor = 1},
        {.names = "ms", .factor = 1e3},
        {.names = "s|sec|second|seconds", .factor = 1e6},
        {.names = "m|min|minute|minutes", .factor = 60e6},
        {.names = "h|hour|hours", .factor = 3600e6},
        {.names = "d|day|days", .factor = 86400e6},
    };
    return parse_sum(text, units, COUNT_OF(units), duration);
}

bool quantity_parse_size(struct text text, int64_t *size)
{
    static const struct unit units[] = {{.names = "b", .factor = 1},
                                        {.names = "k|kb|ki|kib", .factor = 0x1p10},
                                        {.names = "m|mb|mi|mib", .factor = 0x1p20},
                                        {.names = "g|gb|gi|gib", .factor = 0x1p30}};
    return text_to_integer(text_trim(text), size) || parse_sum(text, units, COUNT_OF(units), size);
}
