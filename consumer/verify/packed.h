/* An operation on one document as a run of bytes, for a temporary file that only this process
 * reads. */
#ifndef VERIFY_PACKED_H
#define VERIFY_PACKED_H

#include "common/base/buffer.h"
#include "model/operation.h"

/* Appends the operation, without any query, fetch, condition or first index. */
void operation_pack(const struct operation *operation, struct buffer *out);
/* Takes an operation off `bytes`. Its texts point into those bytes. */
struct operation operation_unpack(struct text *bytes);

#endif
