/* The fields that --ignore leaves out of a comparison. No I/O. */
#ifndef VERIFY_IGNORED_H
#define VERIFY_IGNORED_H

#include "common/base/error.h"
#include "settings/lists.h"

/* `ignored` has top-level names, globs and pointers, as mapping.drop does. */
bool ignored_check(struct strings ignored, struct error *error);
/* A valid object without those fields: in `out`, which is emptied first, or `document` itself if
 * nothing is ignored. */
struct text ignored_omit(struct text document, struct strings ignored, struct buffer *out);

#endif
