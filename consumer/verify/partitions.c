#include "verify/partitions.h"

#include <stdlib.h>

#include "common/base/random.h"

#define BLOCK_SIZE ((size_t)24 << 10)

struct text record_id(const struct record *record)
{
    uint32_t size;
    memcpy(&size, record->id_size, sizeof(size));
    return (struct text){record->id, size};
}

const struct record *record_next(struct text *records)
{
    if (records->size == 0)
        return NULL;
    const struct record *record = (const struct record *)records->data;
    *records = text_after(*records, sizeof(*record) + record_id(record).size);
    return record;
}

/* A spool does not tell how long what it returns is, so a block begins with its own length. */
static bool spill(struct partition *partition, struct error *error)
{
    struct buffer block = {0};
    buffer_append_item(&block, &partition->tail.size, sizeof(size_t));
    buffer_append(&block, buffer_text(&partition->tail));
    partition->tail.size = 0;
    const bool good = spool_push(&partition->blocks, buffer_text(&block), error);
    buffer_free(&block);
    return good;
}

bool partitions_add(struct partitions *partitions, struct text id, const struct digest *digest,
                    struct error *error)
{
    uint64_t hash = text_hash(id, partitions->level);
    struct partition *partition = &partitions->items[random_below(&hash, PARTITION_COUNT)];
    struct record record = {.digest = *digest};
    memcpy(record.id_size, &(uint32_t){(uint32_t)id.size}, sizeof(record.id_size));
    buffer_append_item(&partition->tail, &record, sizeof(record));
    buffer_append(&partition->tail, id);
    partition->size += sizeof(record) + id.size;
    return partition->tail.size < BLOCK_SIZE || spill(partition, error);
}

void partitions_clear(struct partitions *partitions)
{
    for (size_t i = 0; i < PARTITION_COUNT; i++) {
        spool_clear(&partitions->items[i].blocks);
        buffer_free(&partitions->items[i].tail);
        partitions->items[i].size = 0;
    }
}

bool partition_take(struct partition *partition, struct buffer *out, struct error *error)
{
    if (partition->blocks.count == 0) {
        buffer_append(out, buffer_text(&partition->tail));
        buffer_free(&partition->tail);
        partition->size = 0;
        return true;
    }
    size_t *block = spool_pop(&partition->blocks, error);
    if (block == NULL)
        return false;
    buffer_append_item(out, block + 1, *block);
    partition->size -= *block;
    free(block);
    return true;
}
