#include "common/base/digest.h"

#include <libdeflate.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

void digest_append_hex(struct buffer *out, struct digest digest)
{
    static const char hex[] = "0123456789abcdef";
    for (size_t i = 0; i < sizeof(digest.bytes); i++) {
        buffer_append_byte(out, hex[digest.bytes[i] >> 4]);
        buffer_append_byte(out, hex[digest.bytes[i] & 15]);
    }
}

void digest_append_sha256(struct buffer *out, struct text text)
{
    struct digest digest;
    memory_require(SHA256((const unsigned char *)text.data, text.size, digest.bytes));
    digest_append_hex(out, digest);
}

uint32_t digest_checksum(struct text text)
{
    return libdeflate_crc32(0, text.data, text.size);
}

struct digest digest_authenticate(struct text key, struct text text)
{
    struct digest digest;
    memory_require(HMAC(EVP_sha256(), key.data, (int)key.size, (const unsigned char *)text.data,
                        text.size, digest.bytes, NULL));
    return digest;
}
