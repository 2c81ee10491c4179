/* An operation on one document as a run of bytes, for a temporary file that only this process
 * reads. */
#ifndef MODEL_PACKED_H
#define MODEL_PACKED_H

#include "common/base/buffer.h"
#include "model/operation.h"

/* Appends it, without any query, fetch, condition or first index. */
void operation_pack(const struct operation *operation, struct buffer *out);
/* Takes one off `bytes`, into which it points. */
struct operation operation_unpack(struct text *bytes);

#endif
