/* Numbers as text. Nothing is converted, so no digit is lost. */
#ifndef COMMON_JSON_NUMBER_H
#define COMMON_JSON_NUMBER_H

#include "common/base/buffer.h"

/* A whole number without its point or exponent: 3.0 gives 3, and 1.25E7 gives 12500000. Any other
 * text comes back as it is. The result may replace the contents of `scratch`. */
struct text json_number_as_whole(struct text number, struct buffer *scratch);

#endif
