/* Asked for vectors, a release with embedders gives every document a `_vectors` of its own making:
 * {"NAME": {"embeddings": [[0.1, 0.2]], "regenerate": false}}, or {} without an embedder. */
#ifndef ENGINE_MEILISEARCH_VECTORS_H
#define ENGINE_MEILISEARCH_VECTORS_H

#include "common/base/buffer.h"

/* Appends `document`, with the `_vectors` of `stored` if writing the document could lead to those.
 */
void vectors_foresee(struct text document, struct text stored, struct buffer *out);

#endif
