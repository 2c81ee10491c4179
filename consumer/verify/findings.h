/* The documents that differ, in a queue on disk. A zeroed one is empty. */
#ifndef VERIFY_FINDINGS_H
#define VERIFY_FINDINGS_H

#include "common/os/spool.h"
#include "verify/drift.h"

struct findings {
    struct spool spool; /* Its `count` is for anyone to read. */
    struct buffer packed;
    void *taken;
};

bool findings_push(struct findings *findings, const struct finding *finding, struct error *error);
/* The queue must not be empty. The finding's texts are good until the next pop. */
bool findings_pop(struct findings *findings, struct finding *finding, struct error *error);
void findings_clear(struct findings *findings);

/* An operation on one document as bytes that only this process reads. Unpacked, its texts point
 * into those bytes, and it has no origin, query, fetch, condition or first index. */
void operation_pack(const struct operation *operation, struct buffer *out);
struct operation operation_unpack(const char *bytes);

#endif
