#include "common/base/digest.h"

#include <openssl/sha.h>

void digest_append_sha256(struct buffer *out, struct text text)
{
    static const char hex[] = "0123456789abcdef";
    unsigned char digest[SHA256_DIGEST_LENGTH];
    memory_require(SHA256((const unsigned char *)text.data, text.size, digest));
    for (size_t i = 0; i < sizeof(digest); i++) {
        buffer_append_byte(out, hex[digest[i] >> 4]);
        buffer_append_byte(out, hex[digest[i] & 15]);
    }
}
