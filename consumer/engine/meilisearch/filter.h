/* A query as a filter. That ignores case and more, so what it finds is compared again. No I/O. */
#ifndef ENGINE_MEILISEARCH_FILTER_H
#define ENGINE_MEILISEARCH_FILTER_H

#include "common/base/buffer.h"
#include "model/operation.h"

/* Appends the members `filter` and `fields` of a fetch. */
void query_filter_encode(const struct query *query, const char *primary_key, struct buffer *body);
bool query_filter_accepts(const struct query *query, struct text document);

#endif
