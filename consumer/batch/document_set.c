/* Which documents some entries write, by hash alone: a collision only makes something wait. */
#include <stdlib.h>

#include "batch/state.h"

/* A create makes a second touch, under the complement of the document's hash. */
struct touch {
    uint64_t hash;
    uint64_t entry; /* The number of the first entry with that hash; 0 in a free slot. */
};

static struct touch *find_slot(const struct document_set *set, uint64_t hash)
{
    size_t at = hash & (set->capacity - 1);
    while (set->slots[at].entry != 0 && set->slots[at].hash != hash)
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

static void grow(struct document_set *set)
{
    const struct document_set old = *set;
    set->capacity = LARGER(2 * old.capacity, 64);
    set->slots = memory_zeroed(set->capacity, sizeof(*set->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].entry != 0)
            *find_slot(set, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

static void add_touch(struct document_set *set, uint64_t hash, const struct entry *entry)
{
    if (2 * set->count >= set->capacity)
        grow(set);
    struct touch *slot = find_slot(set, hash);
    if (slot->entry == 0) {
        *slot = (struct touch){.hash = hash, .entry = entry->number};
        set->count++;
    }
}

void document_set_add(struct document_set *set, const struct entry *entry)
{
    assert(entry->number > 0);
    for (size_t i = 0; i < entry->plan->count; i++) {
        const uint64_t hash = document_hash(&entry->writes[i]);
        add_touch(set, hash, entry);
        if (entry->plan->operations[i].kind == OPERATION_CREATE)
            add_touch(set, ~hash, entry);
    }
}

bool document_set_precedes(const struct document_set *set, const struct write *write,
                           bool by_create)
{
    if (set->count == 0 || write->operation->id.size == 0)
        return false;
    const uint64_t hash = document_hash(write);
    const uint64_t first = find_slot(set, by_create ? ~hash : hash)->entry;
    return first != 0 && first < write->entry->number;
}

void document_set_free(struct document_set *set)
{
    free(set->slots);
    *set = (struct document_set){0};
}
