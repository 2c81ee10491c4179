/* Whether a stored document is what the source says, and the write that would make it so. No I/O.
 */
#ifndef VERIFY_DRIFT_H
#define VERIFY_DRIFT_H

#include "engine/scan.h"
#include "model/operation.h"
#include "verify/tally.h"

/* Fill in all but the buffers. */
struct drift {
    const struct scan *scan;
    bool merges_objects; /* As the engine's updates do. */
    struct strings ignored, version_fields;
    bool has_pipeline; /* A repair would pass through an ingest pipeline. */
    struct buffer buffers[7];
};

struct finding {
    enum difference kind;    /* DIFFERENCE_NONE if all is well. */
    struct operation repair; /* Unless the stored document is newer. */
    struct text fields;      /* As in struct differing. */
    struct text stored;      /* Empty if it is missing. */
};

/* `wanted` is an index, an update or a delete. The finding's texts are good until the next call. */
struct finding drift_find(struct drift *drift, const struct operation *wanted,
                          const struct scanned *stored);
void drift_free(struct drift *drift);

#endif
