/* The _bulk format of Elasticsearch and OpenSearch. No I/O. */
#ifndef ENGINE_ELASTICSEARCH_BULK_H
#define ENGINE_ELASTICSEARCH_BULK_H

#include "engine/sink.h"

void bulk_encode(const struct sink_job *job, struct buffer *body);
/* Fills in a verdict for each operation. Their texts live in `arena`. */
void bulk_judge(const struct sink_job *job, const struct http_reply *reply,
                struct verdict *verdicts, struct arena *arena);

#endif
