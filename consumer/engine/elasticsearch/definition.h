/* The engine's description of an index, and the request bodies that are made from it. No I/O. */
#ifndef ENGINE_ELASTICSEARCH_DEFINITION_H
#define ENGINE_ELASTICSEARCH_DEFINITION_H

#include "engine/members.h"

/* The body that creates an index: `given`'s settings and mappings, and `old`'s for either that
 * `given` lacks. Aliases, blocks and what the engine assigns are left out. Both may be empty. */
bool definition_write(struct text given, struct text old, struct buffer *out, struct error *error);
/* Whether `given` makes a body by itself, with no old index. */
bool definition_check(struct text given, struct error *error);
/* The body for a declared index, whose `_meta` keeps what it was made from. `given` has passed the
 * check. */
void definition_write_declared(struct text given, struct buffer *out);
/* What a declared index was made from, out of its description; or empty. */
struct text definition_read_original(struct text description, struct arena *arena);

/* Appends actions for each alias in `description`: remove it from `from`, and add it, as it was, to
 * `to`. Either may be NULL. Without `must_exist`, an alias that has moved meanwhile would end up on
 * two indexes. */
void definition_move_aliases(struct text description, const char *from, const char *to,
                             bool must_exist, struct buffer *actions);

/* What an index's description says of one of its aliases; or empty. */
static inline struct text definition_find_alias(struct text description, const char *alias)
{
    return json_member(json_member(description, "aliases").raw, alias).raw;
}

#endif
