/* Which documents some entries write, by hash alone: a collision only makes something wait. */
#include <stdlib.h>

#include "batch/state.h"

struct touch {
    uint64_t hash;
    uint64_t entry;   /* Its number; 0 in a free slot. */
    uint64_t creator; /* The first entry with a create; or 0. */
};

static struct touch *find_slot(const struct footprint *footprint, uint64_t hash)
{
    size_t at = hash & (footprint->capacity - 1);
    while (footprint->slots[at].entry != 0 && footprint->slots[at].hash != hash)
        at = (at + 1) & (footprint->capacity - 1);
    return &footprint->slots[at];
}

static void grow(struct footprint *footprint)
{
    const struct footprint old = *footprint;
    footprint->capacity = LARGER(2 * old.capacity, 64);
    footprint->slots = memory_zeroed(footprint->capacity, sizeof(*footprint->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].entry != 0)
            *find_slot(footprint, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

/* Entries are added oldest first. */
void footprint_add(struct footprint *footprint, const struct entry *entry)
{
    for (size_t i = 0; i < entry->plan->count; i++) {
        if (2 * footprint->count >= footprint->capacity)
            grow(footprint);
        const uint64_t hash = document_hash(&entry->plan->operations[i]);
        struct touch *slot = find_slot(footprint, hash);
        if (slot->entry == 0) {
            *slot = (struct touch){hash, entry->number, 0};
            footprint->count++;
        }
        if (slot->creator == 0 && entry->plan->operations[i].kind == OPERATION_CREATE)
            slot->creator = entry->number;
    }
}

static struct touch touch_at(const struct footprint *footprint, const struct write *write)
{
    if (footprint->count == 0 || write->operation->id.size == 0)
        return (struct touch){0};
    return *find_slot(footprint, document_hash(write->operation));
}

bool footprint_precedes(const struct footprint *footprint, const struct write *write)
{
    const uint64_t first = touch_at(footprint, write).entry;
    return first != 0 && first < write->entry->number;
}

bool footprint_creates_before(const struct footprint *footprint, const struct write *write)
{
    const uint64_t first = touch_at(footprint, write).creator;
    return first != 0 && first < write->entry->number;
}

void footprint_free(struct footprint *footprint)
{
    free(footprint->slots);
    *footprint = (struct footprint){0};
}
