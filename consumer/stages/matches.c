#include "stages/matches.h"

#include <assert.h>

#define BLOCK ((size_t)1 << 20)

/* A block is its size, and then each match followed by the match's texts. */
bool matches_add(struct matches *matches, const struct match *match, struct error *error)
{
    struct buffer *block = &matches->adding;
    if (block->size == 0)
        buffer_append_item(block, &(size_t){0}, sizeof(size_t));
    buffer_append_item(block, match, sizeof(*match));
    buffer_append(block, match->index);
    buffer_append(block, match->id);
    buffer_append(block, match->routing);
    matches->count++;
    if (block->size < BLOCK)
        return true;
    memcpy(block->data, &block->size, sizeof(size_t));
    const bool good = spool_push(&matches->spool, buffer_text(block), error);
    block->size = 0;
    return good;
}

static bool take_block(struct matches *matches, struct error *error)
{
    buffer_free(&matches->taking);
    matches->taken = sizeof(size_t);
    if (matches->spool.count == 0) {
        matches->taking = matches->adding;
        matches->adding = (struct buffer){0};
        return true;
    }
    char *block = spool_pop(&matches->spool, error);
    if (block == NULL)
        return false;
    size_t size;
    memcpy(&size, block, sizeof(size));
    matches->taking = (struct buffer){.data = block, .size = size, .capacity = size};
    return true;
}

bool matches_take(struct matches *matches, struct match *match, struct error *error)
{
    assert(matches->count > 0);
    if (matches->taken >= matches->taking.size && !take_block(matches, error))
        return false;
    const char *at = matches->taking.data + matches->taken;
    memcpy(match, at, sizeof(*match));
    match->index.data = at + sizeof(*match);
    match->id.data = match->index.data + match->index.size;
    match->routing.data = match->id.data + match->id.size;
    matches->taken += sizeof(*match) + match->index.size + match->id.size + match->routing.size;
    matches->count--;
    return true;
}

void matches_free(struct matches *matches)
{
    buffer_free(&matches->adding);
    buffer_free(&matches->taking);
    spool_clear(&matches->spool);
}
