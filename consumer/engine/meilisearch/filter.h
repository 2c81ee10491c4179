/* A query as a filter. A filter ignores case and more, so its results are compared again. No I/O.
 */
#ifndef ENGINE_MEILISEARCH_FILTER_H
#define ENGINE_MEILISEARCH_FILTER_H

#include "common/base/buffer.h"
#include "model/operation.h"

/* Appends the members `filter` and `fields` to the begun body of a fetch, after other members. */
void query_filter_encode(const struct query *query, const char *primary_key, struct buffer *body);
bool query_filter_accepts(const struct query *query, struct text document);

#endif
