/* Ids and digests, dealt out by a hash of the id. All but the last few are in temporary files. */
#ifndef VERIFY_PARTITIONS_H
#define VERIFY_PARTITIONS_H

#include "common/os/spool.h"
#include "verify/digest.h"

#define PARTITION_COUNT 32

/* Records lie end to end, unaligned, so every member is made of bytes. */
struct record {
    struct digest digest;
    uint8_t id_size[sizeof(uint32_t)];
    char id[];
};

struct partition {
    struct spool blocks;
    struct buffer tail; /* The records that do not yet fill a block. */
    size_t size;        /* Of all its records, in bytes. */
};

/* A zeroed one is empty. Each `level` deals differently, so a partition can be dealt again. */
struct partitions {
    unsigned level;
    struct partition items[PARTITION_COUNT];
};

struct text record_id(const struct record *record);
/* Takes the first record off `records`. NULL if there is none. */
const struct record *record_next(struct text *records);

bool partitions_add(struct partitions *partitions, struct text id, const struct digest *digest,
                    struct error *error);
void partitions_clear(struct partitions *partitions);

/* Moves some whole records to the end of `out`. Repeat it until `size` is 0. */
bool partition_take(struct partition *partition, struct buffer *out, struct error *error);

#endif
