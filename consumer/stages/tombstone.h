/* The record of a versioned delete, as operations on the index sink.tombstones. The operations'
 * texts live in `arena`. No I/O. */
#ifndef STAGES_TOMBSTONE_H
#define STAGES_TOMBSTONE_H

#include "common/base/arena.h"
#include "model/operation.h"
#include "settings/sink.h"

struct tombstone_name {
    struct text index; /* Or a pattern. */
    struct text field; /* Empty for a version that the engine keeps. */
    struct text id;
};

/* That which a delete of the operation's document leaves. `field` may be NULL. */
struct tombstone_name tombstone_name(const struct operation *operation, const char *field);
/* That which keeps the version of the query's group in `index`. */
struct tombstone_name tombstone_name_group(const struct operation *query, struct text index,
                                           struct arena *arena);
/* The next pattern whose tombstones also count for `index`; or NULL. `at` begins at 0. */
const char *tombstone_next_pattern(const struct sink_settings *sink, struct text index, size_t *at);
/* Such an operation has no document of its own. */
bool tombstone_is_for_pattern(const struct operation *operation);
/* For a lookup. */
struct operation tombstone_key(const struct sink_settings *sink, struct tombstone_name name,
                               struct arena *arena);
/* `wall` is as clock_wall gives it. */
struct operation tombstone_write(const struct sink_settings *sink, struct tombstone_name name,
                                 int64_t version, int64_t wall, struct arena *arena);
/* The verdict on a message whose tombstone failed like that. It is never the message's fault. */
struct verdict tombstone_explain(struct verdict failure, struct arena *arena);
/* Or NO_VERSION. */
int64_t tombstone_read_version(struct text document);

#endif
