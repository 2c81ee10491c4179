/* What follows a colon in a hole: text in, text out. */
#ifndef MAPPING_FILTERS_H
#define MAPPING_FILTERS_H

#include "common/base/error.h"
#include "common/json/value.h"

/* In the order of the enum. */
#define FILTER_NAMES                                                                               \
    "lower|base64url|sha256|compact|iso8601|date|epoch_ms|epoch_us|from_s|from_ms|from_us|"        \
    "from_days"

enum filter_kind {
    FILTER_LOWER,
    FILTER_BASE64URL,
    FILTER_SHA256,
    FILTER_COMPACT,
    FILTER_ISO8601, /* This and all after it take a time. */
    FILTER_DATE,
    FILTER_EPOCH_MS,
    FILTER_EPOCH_US,
    FILTER_FROM_S,
    FILTER_FROM_MS,
    FILTER_FROM_US,
    FILTER_FROM_DAYS,
};

struct filter {
    struct filter *next;
    enum filter_kind kind;
    const char *format; /* Of a date. */
};

/* Writes the result into `out`, which is empty, and returns its type. JSON_ABSENT, with an error,
 * if the filter cannot read `text`. */
enum json_type filter_apply(const struct filter *filter, struct text text, struct buffer *out,
                            struct error *error);
/* Fails for a format that gives the same text for every date, as Logstash's yyyy.MM.dd would. */
bool filter_check_date_format(struct text format, struct error *error);

#endif
