/* Hashes that nobody can make collide, and a quick checksum. */
#ifndef COMMON_BASE_DIGEST_H
#define COMMON_BASE_DIGEST_H

#include "common/base/buffer.h"

struct digest {
    unsigned char bytes[32];
};

/* Both append 64 hexadecimal digits. */
void digest_append_sha256(struct buffer *out, struct text text);
void digest_append_hex(struct buffer *out, struct digest digest);
/* CRC-32, which only tells texts apart that differ by chance. */
uint32_t digest_checksum(struct text text);
/* HMAC-SHA256. */
struct digest digest_authenticate(struct text key, struct text text);

#endif
