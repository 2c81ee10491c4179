/* What a JSON document says, in a few bytes. Key order, white space and escapes do not count;
 * array order and types do. Numbers count by their exact decimal value, so 1, 1.0 and 10e-1 are
 * one number. No I/O. */
#ifndef VERIFY_DIGEST_H
#define VERIFY_DIGEST_H

#include "common/base/buffer.h"

struct digest {
    uint8_t bytes[16]; /* The first half of a SHA-256. */
};

/* Holds the memory that one document after another is worked on in. */
struct digester *digester_create(void);
void digester_destroy(struct digester *digester);

/* False if `json` is not JSON. If it has bad UTF-8, half a surrogate pair or a repeated key, its
 * escapes do count: undoing them could make different strings equal. */
bool digest_take(struct digester *digester, struct text json, struct digest *digest);

static inline int digest_compare(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

#endif
