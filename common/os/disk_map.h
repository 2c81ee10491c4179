/* A hash table of texts in temporary files, so that its size costs no memory. A zeroed map is
 * empty.
 *
 * It also joins two sets: put the first, find and tick each key of the second, and then visit the
 * entries without a tick, which only the first set has. */
#ifndef COMMON_OS_DISK_MAP_H
#define COMMON_OS_DISK_MAP_H

#include "common/base/buffer.h"
#include "common/os/temporary.h"

struct disk_slot {
    uint64_t hash;
    off_t offset;
    uint32_t key_size, value_size;
    uint32_t tick; /* Counts only while it is the map's `round` plus one. */
    uint32_t used;
};

struct disk_map {
    struct temporary slots, entries;
    size_t capacity, count;
    uint32_t round;      /* How often the ticks have been forgotten. */
    off_t written;       /* The size of `entries`. */
    struct buffer tail;  /* The newest entries, which have yet to be written. */
    struct buffer found; /* The key and the value that were last read. */
};

/* Where a key is, or would go. The entry and its texts are good until the next find or put. */
struct disk_entry {
    size_t position;
    struct disk_slot slot;
    bool ticked;
    struct text key, value;
};

/* `entry->slot.used` says whether the key is there. `entry` borrows `key`. */
bool disk_map_find(struct disk_map *map, struct text key, struct disk_entry *entry,
                   struct error *error);
/* These two take what disk_map_find gave. A put takes the entry's tick away. Ticking a key that is
 * not there puts it, with an empty value. */
bool disk_map_put(struct disk_map *map, const struct disk_entry *entry, struct text value,
                  struct error *error);
bool disk_map_tick(struct disk_map *map, const struct disk_entry *entry, struct error *error);
void disk_map_forget_ticks(struct disk_map *map);

typedef bool disk_visit_fn(void *context, const struct disk_entry *entry, struct error *error);
/* In no fixed order. `visit` must leave the map alone. */
bool disk_map_visit_unticked(struct disk_map *map, disk_visit_fn *visit, void *context,
                             struct error *error);
void disk_map_clear(struct disk_map *map);

#endif
