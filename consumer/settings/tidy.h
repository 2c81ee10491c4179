/* libconfig refuses some harmless things, and silently misreads some harmful ones. This pass mends
 * the first kind and reports the second. */
#ifndef SETTINGS_TIDY_H
#define SETTINGS_TIDY_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Appends the same settings on the same lines to `out`. On failure, `line` says where. */
bool tidy_source(struct text source, struct buffer *out, size_t *line, struct error *error);

#endif
