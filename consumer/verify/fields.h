/* Where two documents differ. No I/O. */
#ifndef VERIFY_FIELDS_H
#define VERIFY_FIELDS_H

#include "common/base/error.h"
#include "settings/lists.h"
#include "verify/digest.h"

/* `name` is good only during the call. */
typedef void fields_visit_fn(void *context, struct text name);

/* Visits, in the order of their names, the top-level fields that only one of two valid objects
 * has, or whose digests differ. */
void fields_compare(struct digester *digester, struct text a, struct text b, fields_visit_fn *visit,
                    void *context);

/* `ignored` has top-level names, globs and pointers, as mapping.drop does. */
bool fields_check_ignored(struct strings ignored, struct error *error);
/* A valid object without those fields: in `out`, which is emptied first, or `document` itself if
 * there are none. */
struct text fields_omit(struct text document, struct strings ignored, struct buffer *out);

#endif
