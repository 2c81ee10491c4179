/* The record of a delete under a version field, as operations on the index sink.tombstones. The
 * operations' texts live in `arena`. No I/O. */
#ifndef STAGES_TOMBSTONE_H
#define STAGES_TOMBSTONE_H

#include "common/base/arena.h"
#include "model/operation.h"
#include "settings/sink.h"

/* For a lookup of the tombstone that would stop that operation. */
struct operation tombstone_key(const struct sink_settings *sink, const struct operation *operation,
                               struct arena *arena);
/* `wall` is as clock_wall gives it. */
struct operation tombstone_write(const struct sink_settings *sink,
                                 const struct operation *operation, int64_t version, int64_t wall,
                                 struct arena *arena);
/* Or NO_VERSION. */
int64_t tombstone_read_version(struct text document);

#endif
