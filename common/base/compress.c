#include "common/base/compress.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WRAPPER 16
#define EITHER_WRAPPER 32
#define STEP ((uInt)64 << 10)

void compress_gzip(struct text plain, struct buffer *out)
{
    z_stream stream = {.next_in = (const Bytef *)plain.data, .avail_in = (uInt)plain.size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    stream.avail_out = (uInt)deflateBound(&stream, plain.size);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

enum unpacked compress_unpack(struct text packed, size_t limit, struct buffer *out,
                              struct error *error)
{
    z_stream stream = {.next_in = (const Bytef *)packed.data, .avail_in = (uInt)packed.size};
    if (inflateInit2(&stream, MAX_WBITS + EITHER_WRAPPER) != Z_OK)
        memory_exhausted();
    int status = Z_OK;
    while (status == Z_OK && out->size <= limit) {
        stream.next_out = (Bytef *)buffer_reserve(out, STEP);
        stream.avail_out = STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        out->size += STEP - stream.avail_out;
        if (status == Z_STREAM_END && stream.avail_in > 0)
            status = inflateReset(&stream); /* A gzip file may have several members. */
    }
    if (status != Z_STREAM_END)
        error_set(error, "%s", stream.msg != NULL ? stream.msg : "it ends too early");
    inflateEnd(&stream);
    return out->size > limit        ? UNPACKED_TOO_LARGE
           : status == Z_STREAM_END ? UNPACKED_WHOLE
                                    : UNPACKED_DAMAGED;
}
