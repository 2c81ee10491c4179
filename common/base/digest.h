/* Hashes that nobody can make collide. */
#ifndef COMMON_BASE_DIGEST_H
#define COMMON_BASE_DIGEST_H

#include "common/base/buffer.h"

/* As 64 hexadecimal digits. */
void digest_append_sha256(struct buffer *out, struct text text);

#endif
