/* The keys of the objects that a scan has open, to find one that is repeated. */
#ifndef COMMON_JSON_KEYS_H
#define COMMON_JSON_KEYS_H

#include "common/base/text.h"

struct json_key {
    const char *quoted;
    uint32_t size;
    uint32_t hash; /* A cheap sketch of the key, until a full hash is needed. */
};

/* `keys` may point at `few`, so the struct must not be copied. */
struct json_keys {
    struct json_key *keys;
    size_t count;
    size_t capacity;
    struct json_key few[128]; /* Most documents need no allocation. */
};

void json_keys_init(struct json_keys *keys);
/* `quoted` is kept, not copied. */
void json_keys_push(struct json_keys *keys, struct text quoted, struct text decoded);
/* Drops the keys from position `first` on. Returns one that repeats among them, or no text. */
struct text json_keys_pop(struct json_keys *keys, size_t first);
void json_keys_free(struct json_keys *keys);

#endif
