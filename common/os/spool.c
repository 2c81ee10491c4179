#include "common/os/spool.h"

#include <assert.h>
#include <stdlib.h>

static void close_file(struct spool_file *file)
{
    temporary_close(&file->bytes);
    *file = (struct spool_file){0};
}

bool spool_push(struct spool *spool, struct text record, struct error *error)
{
    struct spool_file *file = &spool->writing;
    const struct text header = {.data = (const char *)&record.size, .size = sizeof(record.size)};
    if (!temporary_write(&file->bytes, header, file->written, error) ||
        !temporary_write(&file->bytes, record, file->written + (off_t)header.size, error))
        return false;
    file->written += (off_t)(header.size + record.size);
    spool->count++;
    return true;
}

void *spool_pop(struct spool *spool, struct error *error)
{
    struct spool_file *file = &spool->reading;
    assert(spool->count > 0);
    if (!file->bytes.open) {
        *file = spool->writing;
        spool->writing = (struct spool_file){0};
    }
    size_t size;
    if (!temporary_read(&file->bytes, &size, sizeof(size), file->read, error))
        return NULL;
    void *record = memory_alloc(size);
    if (!temporary_read(&file->bytes, record, size, file->read + (off_t)sizeof(size), error)) {
        free(record);
        return NULL;
    }
    file->read += (off_t)(sizeof(size) + size);
    spool->count--;
    if (file->read == file->written)
        close_file(file);
    return record;
}

void spool_clear(struct spool *spool)
{
    close_file(&spool->reading);
    close_file(&spool->writing);
    spool->count = 0;
}
