/* What follows a colon in a hole: text in, text out. */
#ifndef MAPPING_FILTER_H
#define MAPPING_FILTER_H

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/json/value.h"

struct filter {
    struct filter *next;
    const struct filter_kind *kind;
    const char *argument;
};

struct filter_kind {
    const char *name;
    bool takes_argument;
    enum json_type gives;
    /* Appends to `out`, which `in` must not point into. */
    bool (*apply)(struct text in, const char *argument, struct buffer *out, struct error *error);
};

const struct filter_kind *filter_nearest(struct text name);

#endif
