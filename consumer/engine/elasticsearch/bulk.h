/* The _bulk format. No I/O. */
#ifndef ENGINE_ELASTICSEARCH_BULK_H
#define ENGINE_ELASTICSEARCH_BULK_H

#include "engine/reply.h"

/* The least that tells which item is which, and what became of each. */
#define BULK_PATH                                                                                  \
    "/_bulk?filter_path=error,errors,items.*._id,items.*.status,items.*.result,"                   \
    "items.*._index,items.*._seq_no,items.*.failure_store,items.*.error"

void bulk_encode(const struct sink_job *job, struct buffer *body);
/* Fills in a verdict for each operation. Their texts live as long as the reply. */
void bulk_classify(const struct sink_job *job, const struct engine_reply *reply,
                   struct verdict *verdicts);

#endif
