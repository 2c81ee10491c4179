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

struct text json_number_as_whole(struct text number, struct buffer *scratch)
{
    struct text rest = number;
    const size_t sign = text_skip(&rest, "-");
    const struct text whole = take_digits(&rest);
    if (whole.size == 0 || rest.size == 0)
        return number;
    const struct text fraction = text_skip(&rest, ".") ? take_digits(&rest) : TEXT("");
    int64_t exponent;
    if (!read_exponent(rest, &exponent))
        return number;

    scratch->size = 0;
    buffer_append(scratch, text_first(number, sign));
    for (size_t i = 0; i < whole.size + fraction.size; i++) {
        const char *digit = i < whole.size ? &whole.data[i] : &fraction.data[i - whole.size];
        if (*digit != '0' || scratch->size > sign)
            buffer_append_byte(scratch, *digit);
    }
    if (scratch->size == sign)
        return TEXT("0");
    for (exponent -= (int64_t)fraction.size; exponent < 0; exponent++)
        if (scratch->data[--scratch->size] != '0')
            return number;
    for (; exponent > 0; exponent--)
        buffer_append_byte(scratch, '0');
    return buffer_text(scratch);
}
