/* A source answers only for its own queue. Where others share the index, a document or a field that
 * the source lacks may be theirs. No I/O. */
#ifndef SOURCE_SHARING_H
#define SOURCE_SHARING_H

#include "source/source.h"

struct sharing {
    /* Why the index may have more than the source, such as "the queue jobs feeds it too"; or NULL
     * if the source answers for all of it. It lives as long as the runtime. */
    const char *reason;
    bool has_updates; /* Another queue's mapping updates documents, and so may add fields. */
};

/* `look` is what runtime_look_at_names gave. */
struct sharing sharing_find(struct runtime *runtime, const struct source_options *options,
                            const struct index_look *look);

#endif
