/* gzip and zlib streams. */
#ifndef COMMON_BASE_COMPRESS_H
#define COMMON_BASE_COMPRESS_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Appends `plain` to `out` as gzip, at the fastest level. */
void compress_gzip(struct text plain, struct buffer *out);

enum unpacked {
    UNPACKED_WHOLE,
    UNPACKED_TOO_LARGE,
    UNPACKED_DAMAGED,
};

/* Appends the contents of a gzip or zlib stream, and stops as soon as `out` passes `limit`. */
enum unpacked compress_unpack(struct text packed, size_t limit, struct buffer *out,
                              struct error *error);

#endif
