/* gzip and zlib streams. */
#ifndef COMMON_COMPRESS_H
#define COMMON_COMPRESS_H

#include "common/buffer.h"

/* Appends `plain` to `out` as gzip, at the fastest level. */
void compress_gzip(struct text plain, struct buffer *out);

#endif
