/* The settings of a new index, from those of the old one and a user's definition. No I/O. */
#ifndef ENGINE_MEILISEARCH_DEFINITION_H
#define ENGINE_MEILISEARCH_DEFINITION_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Writes two objects, to be applied in turn. `definition` may be empty. The engine shows an
 * embedder's key only masked, so this fails unless the definition gives each again. */
bool definition_split(struct text definition, struct text old, struct buffer *inherited,
                      struct buffer *given, struct error *error);
/* The second of those, where there is no old index. */
bool definition_write_settings(struct text definition, struct buffer *given, struct error *error);

#endif
