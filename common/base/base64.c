#include "common/base/base64.h"

#include <openssl/evp.h>

void base64_encode(struct text bytes, struct buffer *out)
{
    unsigned char *to = (unsigned char *)buffer_reserve(out, bytes.size / 3 * 4 + 5);
    out->size += (size_t)EVP_EncodeBlock(to, (const unsigned char *)bytes.data, (int)bytes.size);
}

bool base64_decode(struct text encoded, struct buffer *out)
{
    unsigned char *to = (unsigned char *)buffer_reserve(out, encoded.size);
    int size = EVP_DecodeBlock(to, (const unsigned char *)encoded.data, (int)encoded.size);
    /* OpenSSL counts the padding as decoded bytes. */
    for (size_t end = encoded.size; size > 0 && encoded.data[end - 1] == '='; end--)
        size--;
    out->size += size > 0 ? (size_t)size : 0;
    return size >= 0;
}
