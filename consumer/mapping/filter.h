/* What follows a colon in a hole: text in, text out. */
#ifndef MAPPING_FILTER_H
#define MAPPING_FILTER_H

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/instant.h"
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
    /* A filter has one of these two. Each appends to `out`, which `text` must not point into. */
    void (*of_text)(struct text text, struct buffer *out);
    void (*of_time)(struct instant time, const char *argument, struct buffer *out);
};

/* The kind whose name is most like `name`. */
const struct filter_kind *filter_nearest(struct text name);
/* Appends to `out`. Fails if the filter needs a time, and `text` is none. */
bool filter_apply(const struct filter *filter, struct text text, struct buffer *out,
                  struct error *error);

#endif
