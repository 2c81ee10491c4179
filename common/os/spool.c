#include "common/os/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/buffer.h"

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder != NULL && folder[0] != '\0' ? folder : "/tmp";
}

static bool open_file(struct spool_file *file)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/bulkhop-XXXXXX", temporary_folder());
    const int fd = mkstemp(path.data);
    if (fd >= 0) {
        unlink(path.data);
        *file = (struct spool_file){.open = true, .fd = fd};
    }
    const int cause = errno;
    buffer_free(&path);
    errno = cause;
    return fd >= 0;
}

static void close_file(struct spool_file *file)
{
    if (file->open)
        close(file->fd);
    *file = (struct spool_file){0};
}

static bool write_at(int fd, struct text bytes, off_t offset)
{
    while (bytes.size > 0) {
        const ssize_t written = pwrite(fd, bytes.data, bytes.size, offset);
        if (written <= 0)
            return false;
        bytes = text_after(bytes, (size_t)written);
        offset += written;
    }
    return true;
}

bool spool_push(struct spool *spool, struct text record, struct error *error)
{
    struct spool_file *file = &spool->writing;
    const struct text header = {(const char *)&record.size, sizeof(record.size)};
    if ((!file->open && !open_file(file)) || !write_at(file->fd, header, file->written) ||
        !write_at(file->fd, record, file->written + (off_t)header.size))
        return FAIL_SYSTEM(error, "cannot write a temporary file in %s", temporary_folder());
    file->written += (off_t)(header.size + record.size);
    spool->count++;
    return true;
}

static bool read_next(struct spool_file *file, void *into, size_t size, struct error *error)
{
    errno = EIO; /* Stands for a short read. */
    if (pread(file->fd, into, size, file->read) != (ssize_t)size)
        return FAIL_SYSTEM(error, "cannot read a temporary file in %s", temporary_folder());
    file->read += (off_t)size;
    return true;
}

void *spool_pop(struct spool *spool, struct error *error)
{
    struct spool_file *file = &spool->reading;
    if (!file->open) {
        *file = spool->writing;
        spool->writing = (struct spool_file){0};
    }
    size_t size;
    if (!read_next(file, &size, sizeof(size), error))
        return NULL;
    void *record = memory_alloc(size);
    if (!read_next(file, record, size, error)) {
        free(record);
        return NULL;
    }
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
