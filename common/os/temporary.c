#include "common/os/temporary.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/buffer.h"

static const char *folder(void)
{
    const char *given = getenv("TMPDIR");
    return given != NULL && given[0] != '\0' ? given : "/tmp";
}

static bool create(struct temporary *file)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/bulkhop-XXXXXX", folder());
    const int fd = mkstemp(path.data);
    if (fd >= 0) {
        unlink(path.data);
        *file = (struct temporary){.open = true, .fd = fd};
    }
    const int cause = errno;
    buffer_free(&path);
    errno = cause;
    return fd >= 0;
}

bool temporary_write(struct temporary *file, struct text bytes, off_t offset, struct error *error)
{
    while (bytes.size > 0) {
        const ssize_t written =
            file->open || create(file) ? pwrite(file->fd, bytes.data, bytes.size, offset) : -1;
        if (written <= 0)
            return FAIL_SYSTEM(error, "cannot write a temporary file in %s", folder());
        bytes = text_after(bytes, (size_t)written);
        offset += written;
    }
    return true;
}

bool temporary_read(const struct temporary *file, void *into, size_t size, off_t offset,
                    struct error *error)
{
    errno = EIO; /* Stands for a short read. */
    return pread(file->fd, into, size, offset) == (ssize_t)size ||
           FAIL_SYSTEM(error, "cannot read a temporary file in %s", folder());
}

void temporary_close(struct temporary *file)
{
    if (file->open)
        close(file->fd);
    *file = (struct temporary){0};
}
