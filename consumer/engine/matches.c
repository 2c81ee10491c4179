#include "engine/matches.h"

#include <assert.h>
#include <stdlib.h>

/* In a block, each match is followed by its texts. It ends with the match that brings it to this
 * size. */
#define BLOCK ((size_t)1 << 20)

bool matches_add(struct matches *matches, const struct match *match, struct error *error)
{
    struct buffer *block = &matches->last;
    buffer_append_item(block, match, sizeof(*match));
    buffer_append(block, match->index);
    buffer_append(block, match->id);
    buffer_append(block, match->routing);
    matches->count++;
    if (block->size < BLOCK)
        return true;
    const bool good = spool_push(&matches->spool, buffer_text(block), error);
    block->size = 0;
    return good;
}

bool matches_take(struct matches *matches, struct match *match, struct error *error)
{
    assert(matches->count > 0);
    if (matches->taking == NULL || matches->taken >= BLOCK) {
        free(matches->taking);
        matches->taken = 0;
        if (matches->spool.count == 0) {
            matches->taking = matches->last.data;
            matches->last = (struct buffer){0};
        } else if ((matches->taking = spool_pop(&matches->spool, error)) == NULL) {
            return false;
        }
    }
    const char *at = matches->taking + matches->taken;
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
    spool_clear(&matches->spool);
    buffer_free(&matches->last);
    free(matches->taking);
    *matches = (struct matches){0};
}
