#include "common/json/keys.h"

#include <stdlib.h>

#include "common/json/value.h"

/* Up to this many keys, comparing their sketches in pairs is cheaper than hashing them. */
#define FEW 16

void json_keys_init(struct json_keys *keys)
{
    keys->keys = keys->few;
    keys->count = 0;
    keys->capacity = COUNT_OF(keys->few);
}

/* A sketch tells most keys apart, but a publisher could make any number of sketches agree. */
static uint32_t sketch(struct text key)
{
    const uint8_t *bytes = (const uint8_t *)key.data;
    return key.size == 0 ? 0
                         : (uint32_t)key.size << 24 | (uint32_t)bytes[0] << 16 |
                               (uint32_t)bytes[key.size / 2] << 8 | bytes[key.size - 1];
}

void json_keys_push(struct json_keys *keys, struct text quoted, struct text decoded)
{
    if (keys->count == keys->capacity) {
        struct json_key *more = memory_alloc(2 * keys->capacity * sizeof(*more));
        memcpy(more, keys->keys, keys->count * sizeof(*more));
        json_keys_free(keys);
        keys->keys = more;
        keys->capacity *= 2;
    }
    keys->keys[keys->count++] = (struct json_key){
        .quoted = quoted.data, .size = (uint32_t)quoted.size, .hash = sketch(decoded)};
}

static struct text key_text(const struct json_key *key)
{
    return (struct text){.data = key->quoted, .size = key->size};
}

static bool same_key(const struct json_key *a, const struct json_key *b)
{
    if (a->hash != b->hash)
        return false;
    struct buffer scratch = {0};
    const bool same = json_says(key_text(a), json_unquote(key_text(b), &scratch));
    buffer_free(&scratch);
    return same;
}

static bool sketches_differ(const struct json_key *keys, size_t count)
{
    for (size_t i = 1; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (keys[j].hash == keys[i].hash)
                return false;
    return true;
}

static void hash_keys(struct json_key *keys, size_t count)
{
    struct buffer scratch = {0};
    for (size_t i = 0; i < count; i++)
        keys[i].hash = (uint32_t)text_hash_for_table(json_unquote(key_text(&keys[i]), &scratch), 0);
    buffer_free(&scratch);
}

/* `slots` is an empty hash table of positions plus one, whose size is `mask` + 1. */
static struct text find_repeat(const struct json_key *keys, size_t count, uint32_t *slots,
                               size_t mask)
{
    for (size_t i = 0; i < count; i++) {
        size_t slot = keys[i].hash & mask;
        for (; slots[slot] != 0; slot = (slot + 1) & mask)
            if (same_key(&keys[slots[slot] - 1], &keys[i]))
                return key_text(&keys[i]);
        slots[slot] = (uint32_t)i + 1;
    }
    return (struct text){0};
}

struct text json_keys_pop(struct json_keys *keys, size_t first)
{
    const size_t count = keys->count - first;
    keys->count = first;
    if (count <= FEW && sketches_differ(keys->keys + first, count))
        return (struct text){0};

    hash_keys(keys->keys + first, count);
    size_t size = 8;
    while (size < 2 * count)
        size *= 2;
    uint32_t few[256];
    uint32_t *slots = size <= COUNT_OF(few) ? few : memory_alloc(size * sizeof(*slots));
    memset(slots, 0, size * sizeof(*slots));
    const struct text repeated = find_repeat(keys->keys + first, count, slots, size - 1);
    if (slots != few)
        free(slots);
    return repeated;
}

void json_keys_free(struct json_keys *keys)
{
    if (keys->keys != keys->few)
        free(keys->keys);
}
