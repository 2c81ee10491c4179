/* The engine's description of an index, and the request bodies that are made from it. No I/O. */
#ifndef ENGINE_ELASTICSEARCH_DEFINITION_H
#define ENGINE_ELASTICSEARCH_DEFINITION_H

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/json/value.h"

/* What `GET /NAME` answers has a member for each index. Returns how many, and the last. */
size_t definition_unwrap(struct text reply, struct text *quoted_name, struct text *description);

/* The body that creates an index: `given`'s settings and mappings, each or else `old`'s. Aliases,
 * blocks and what the engine assigns are left out. Either may be empty. */
bool definition_write(struct text given, struct text old, struct buffer *out, struct error *error);
/* Whether that would work with no old index. */
bool definition_check(struct text given, struct error *error);
/* The body for a declared index, whose `_meta` keeps what it was made from. `given` has passed the
 * check. */
void definition_write_declared(struct text given, struct buffer *out);
/* That, from the index's description; or empty. */
struct text definition_read_original(struct text description, struct arena *arena);

/* Appends actions for each alias in `description`: remove it from `from`, and add it, as it was, to
 * `to`. Either may be NULL. Without `must_exist`, an alias that has moved meanwhile would end up on
 * two indexes. */
void definition_move_aliases(struct text description, const char *from, const char *to,
                             bool must_exist, struct buffer *actions);

/* The routing that an alias gives to writes, if any; and whether others give other ones. */
struct json_value definition_alias_routing(struct text description, const char *alias,
                                           bool *others);

#endif
