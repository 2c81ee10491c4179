/* The documents that differ, in a queue on disk. A zeroed one is empty. */
#ifndef VERIFY_FINDINGS_H
#define VERIFY_FINDINGS_H

#include "common/os/spool.h"
#include "verify/drift.h"

struct findings {
    struct spool spool;
    struct buffer packed;
    void *taken;
};

bool findings_push(struct findings *findings, const struct finding *finding, struct error *error);
/* The queue must not be empty. The finding's texts are good until the next pop. */
bool findings_pop(struct findings *findings, struct finding *finding, struct error *error);
void findings_clear(struct findings *findings);

static inline size_t findings_count(const struct findings *findings)
{
    return findings->spool.count;
}

#endif
