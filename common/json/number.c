#include "common/json/number.h"

/* No double has a larger one, and 1e999999999 must not fill the memory. */
#define MAX_EXPONENT 308

static struct text take_digits(struct text *rest)
{
    size_t count = 0;
    while (count < rest->size && rest->data[count] >= '0' && rest->data[count] <= '9')
        count++;
    return text_take(rest, count);
}

/* `rest` is all that follows the digits. */
static bool read_exponent(struct text rest, int64_t *exponent)
{
    *exponent = 0;
    if (!text_skip(&rest, "eE"))
        return rest.size == 0;
    text_skip(&rest, "+");
    return text_to_integer(rest, exponent) && *exponent >= -MAX_EXPONENT &&
           *exponent <= MAX_EXPONENT;
}

/* Leaves the sign and the digits in `out`, without zeros at either end, or "0". `exponent` is the
 * power of ten that goes with them. */
static bool reduce(struct text number, struct buffer *out, int64_t *exponent)
{
    struct text rest = number;
    const size_t sign = text_skip(&rest, "-");
    const struct text whole = take_digits(&rest);
    const struct text fraction = text_skip(&rest, ".") ? take_digits(&rest) : TEXT("");
    if (whole.size == 0 || !read_exponent(rest, exponent))
        return false;
    out->size = 0;
    buffer_append(out, text_first(number, sign));
    for (size_t i = 0; i < whole.size + fraction.size; i++) {
        const char *digit = i < whole.size ? &whole.data[i] : &fraction.data[i - whole.size];
        if (*digit != '0' || out->size > sign)
            buffer_append_byte(out, *digit);
    }
    for (*exponent -= (int64_t)fraction.size; out->size > sign && out->data[out->size - 1] == '0';
         out->size--)
        ++*exponent;
    if (out->size == sign) {
        out->size = 0;
        buffer_append_byte(out, '0');
        *exponent = 0;
    }
    return true;
}

struct text json_number_as_whole(struct text number, struct buffer *scratch)
{
    struct text rest = number;
    int64_t exponent;
    text_skip(&rest, "-");
    take_digits(&rest);
    if (rest.size == 0 || !reduce(number, scratch, &exponent) || exponent < 0)
        return number;
    for (; exponent > 0; exponent--)
        buffer_append_byte(scratch, '0');
    return buffer_text(scratch);
}

struct text json_number_reduce(struct text number, struct buffer *scratch)
{
    int64_t exponent;
    if (!reduce(number, scratch, &exponent))
        return number;
    buffer_append_byte(scratch, 'e');
    buffer_append_integer(scratch, exponent);
    return buffer_text(scratch);
}
