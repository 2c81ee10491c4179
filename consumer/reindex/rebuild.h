/* Rebuilding an index beside the live one, and swapping the two.
 *
 * Each step is straight-line code on one loop, which turns whenever the step waits. A step records
 * its intent before it acts, so it can be killed anywhere and run again. */
#ifndef REINDEX_REBUILD_H
#define REINDEX_REBUILD_H

#include "live/lock.h"
#include "reindex/record.h"
#include "source/source.h"

struct rebuild_options {
    struct source_options shared;
    struct text definition; /* A JSON object, or empty. */
    /* It has a path if the definition is to say all about the new index. */
    struct index_declaration declaration;
    bool if_changed, async_translog, replace_index;
    int64_t max_shrink, keep;
    const char *to; /* Of a rollback; or NULL. */
};

/* Set `runtime`, `options` and the lock's runtime, and zero the rest. The caller releases the lock.
 */
struct rebuild {
    struct runtime *runtime;
    const struct rebuild_options *options;
    struct lock lock;
    struct record record; /* As last read or saved. */
    const char *owner;    /* The one that the record must name for us to write it; or NULL. */
    bool unchanged;       /* --if-changed has found nothing to do. */
};

/* The steps. Each leaves `record` as it is afterwards. */
bool rebuild_run(struct rebuild *rebuild, struct error *error);
bool rebuild_begin(struct rebuild *rebuild, struct error *error);
bool rebuild_load(struct rebuild *rebuild, struct error *error);
bool rebuild_finish(struct rebuild *rebuild, struct error *error);
bool rebuild_abort(struct rebuild *rebuild, struct error *error);
bool rebuild_rollback(struct rebuild *rebuild, struct error *error);
bool rebuild_read(struct rebuild *rebuild, struct error *error);

#endif
