/* Where two documents differ. No I/O. */
#ifndef VERIFY_FIELDS_H
#define VERIFY_FIELDS_H

#include "verify/digest.h"

/* `name` is good only during the call. */
typedef void fields_visit_fn(void *context, struct text name);

/* Visits, in the order of their names, the top-level fields that only one of two valid objects
 * has, or whose digests differ. */
void fields_compare(struct digester *digester, struct text a, struct text b, fields_visit_fn *visit,
                    void *context);

#endif
