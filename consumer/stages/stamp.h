/* Gives a write its fingerprint, or clears the one that it would leave stale. No I/O. */
#ifndef STAGES_STAMP_H
#define STAGES_STAMP_H

#include "mapping/edits.h"
#include "model/operation.h"
#include "settings/sink.h"

struct stamper {
    const struct sink_settings *sink;
    const char *field; /* NULL if it only clears. */
    struct field_paths ignored;
    uint64_t seed;
    uint64_t *definitions; /* The hash of each of the sink's declarations. */
    struct buffer heeded, patch, stamped;
    struct arena arena;
};

/* `settings` is optional, and has passed mapper_create. Both must outlive the stamper. */
void stamper_open(struct stamper *stamper, const struct sink_settings *sink,
                  const struct fingerprint_settings *settings);
/* The write as it is to be sent. Its document may live in `arena`. */
struct operation stamper_stamp(struct stamper *stamper, const struct operation *write,
                               struct arena *arena);
void stamper_close(struct stamper *stamper);

/* The operation that a message asked for. */
static inline const struct operation *stamp_source(const struct operation *write)
{
    return write->stands_for != NULL ? write->stands_for : write;
}

#endif
