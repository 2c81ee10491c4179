/* A hash table of texts in temporary files, so that its size costs no memory. Each entry also has a
 * mark, which is cheap to change. A zeroed map is empty. */
#ifndef COMMON_OS_DISK_MAP_H
#define COMMON_OS_DISK_MAP_H

#include "common/base/buffer.h"
#include "common/os/temporary.h"

struct disk_slot {
    uint64_t hash;
    off_t offset;
    uint32_t key_size, value_size;
    uint32_t mark;
    uint32_t used;
};

struct disk_map {
    struct temporary slots, entries;
    size_t capacity, count;
    off_t written;       /* Of `entries`. */
    struct buffer tail;  /* What follows that. */
    struct buffer found; /* The key and the value that were last read. */
};

/* Where a key is, or would go. It and its texts are good until the next find or put. */
struct disk_entry {
    size_t position;
    struct disk_slot slot;
    struct text key, value;
};

/* `entry->slot.used` says whether the key is there. `entry` borrows `key`. */
bool disk_map_find(struct disk_map *map, struct text key, struct disk_entry *entry,
                   struct error *error);
/* These two take what disk_map_find gave. Marking a key that is not there puts an empty value. */
bool disk_map_put(struct disk_map *map, const struct disk_entry *entry, struct text value,
                  uint32_t mark, struct error *error);
bool disk_map_mark(struct disk_map *map, const struct disk_entry *entry, uint32_t mark,
                   struct error *error);

typedef bool disk_visit_fn(void *context, const struct disk_entry *entry, struct error *error);
/* Visits the entries that lack that mark. `visit` must leave the map alone. */
bool disk_map_visit_unmarked(struct disk_map *map, uint32_t mark, disk_visit_fn *visit,
                             void *context, struct error *error);
void disk_map_clear(struct disk_map *map);

#endif
