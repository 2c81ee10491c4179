/* Matching a document against many `where` queries, without trying each. No I/O.
 *
 * A query is a list of fields, and its terms: those fields with their values, as one text. Few
 * lists differ. So for each list, a document gives the terms that it would match, to be looked up.
 */
#ifndef JOURNAL_TERMS_H
#define JOURNAL_TERMS_H

#include "common/base/buffer.h"

/* `object` is a query's fields. Appends their names, each with a NUL after it, and the terms. */
void terms_of_query(struct text object, struct buffer *fields, struct buffer *terms);
/* A text that does not show the values. */
void terms_append_hash(struct buffer *out, struct text terms);

/* Returns whether to go on. */
typedef bool terms_visit_fn(void *context, struct text terms);
/* There are several if a field has an array of values. False if a visit has said so. */
bool terms_visit_document(struct text document, struct text fields, terms_visit_fn *visit,
                          void *context);

#endif
