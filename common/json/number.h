/* Numbers as text. Nothing is converted, so no digit is lost. */
#ifndef COMMON_JSON_NUMBER_H
#define COMMON_JSON_NUMBER_H

#include "common/base/buffer.h"

/* A whole number without its point or exponent: 3.0 gives 3, and 1.25E7 gives 12500000. Any other
 * text comes back as it is. The result may replace the contents of `scratch`. */
struct text json_number_as_whole(struct text number, struct buffer *scratch);
/* One spelling for all that have the same value: 1.50 and 0.15e1 give 15e-1. A number beyond any
 * double comes back as it is. The same goes for `scratch`. */
struct text json_number_reduce(struct text number, struct buffer *scratch);

#endif
