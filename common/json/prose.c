#include "common/json/prose.h"

/* A stretch of twice this length is always found. One shorter than this never is. */
#define PROBE 64
#define BLOCK 32

/* A fixed length, and no early exit, let the compiler use vector instructions. */
static bool is_plain_block(const char *bytes)
{
    uint8_t special = 0;
    for (size_t i = 0; i < BLOCK; i++)
        special |= (uint8_t)(((uint8_t)bytes[i] < ' ') | (bytes[i] == '\\'));
    return special == 0;
}

static bool is_plain(struct text stretch)
{
    for (size_t at = 0; at + BLOCK < stretch.size; at += BLOCK)
        if (!is_plain_block(stretch.data + at))
            return false;
    return is_plain_block(stretch.data + stretch.size - BLOCK);
}

struct text json_prose_find(struct text json, size_t at)
{
    const size_t first = at;
    while (at + PROBE < json.size) {
        const char *end = memchr(json.data + at, '"', json.size - at);
        if (end == NULL)
            break;
        if (end < json.data + at + PROBE) {
            at += PROBE;
            continue;
        }
        while (at > first && json.data[at - 1] != '"')
            at--;
        const struct text stretch = {.data = json.data + at,
                                     .size = (size_t)(end - json.data) - at};
        if (at > first && (at < 2 || json.data[at - 2] != '\\') && is_plain(stretch))
            return stretch;
        at += stretch.size;
    }
    return TEXT("");
}
