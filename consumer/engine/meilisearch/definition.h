/* The settings of a new index, from those of the old one and a user's definition. No I/O. */
#ifndef ENGINE_MEILISEARCH_DEFINITION_H
#define ENGINE_MEILISEARCH_DEFINITION_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Writes the old index's settings as they are to be copied. `definition` may be empty. The engine
 * shows an embedder's key only masked, so this fails unless the definition gives each key again. */
bool definition_inherit(struct text definition, struct text old, struct buffer *out,
                        struct error *error);
/* Writes the definition's own settings, which are applied after any inherited ones. */
void definition_write_settings(struct text definition, struct buffer *out);

#endif
