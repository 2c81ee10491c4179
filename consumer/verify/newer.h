/* Which documents have changed since the source's time, by the journal. Unlike the catch-up queues,
 * it knows of the changes before the run, and of those that bypass the exchange. */
#ifndef VERIFY_NEWER_H
#define VERIFY_NEWER_H

#include "journal/changes.h"
#include "runtime/history.h"
#include "source/source.h"

/* A zeroed one can be closed. Keep it at one address. */
struct newer {
    struct runtime *runtime;
    struct origin source; /* Its `as_of` is the source's time. */
    struct history history;
    bool is_needed; /* It has yet to tell the changes since --as-of. */
    struct journal_changes changes;
};

bool newer_open(struct newer *newer, const struct source_job *job, int64_t time,
                struct error *error);
/* Learns what has been stored so far. Unless it is needed, a journal that fails, or takes until
 * `deadline`, is given up with a warning. */
bool newer_read(struct newer *newer, int64_t deadline, struct error *error);
/* Whether a change has touched what the operation writes. */
bool newer_includes(struct newer *newer, const struct operation *wanted, bool *included,
                    struct error *error);
void newer_close(struct newer *newer);

#endif
