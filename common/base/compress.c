#include "common/base/compress.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#define FASTEST 1
#define EITHER_WRAPPER 32
#define STEP ((uInt)64 << 10)

/* libdeflate is much faster than zlib, but cannot work piece by piece, as unpacking must. */
void compress_gzip(struct text plain, struct buffer *out)
{
    struct libdeflate_compressor *packer = memory_require(libdeflate_alloc_compressor(FASTEST));
    const size_t most = libdeflate_gzip_compress_bound(packer, plain.size);
    char *space = buffer_reserve(out, most);
    out->size += libdeflate_gzip_compress(packer, plain.data, plain.size, space, most);
    libdeflate_free_compressor(packer);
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
