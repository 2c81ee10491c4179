/* A file in $TMPDIR, or /tmp, that has no name. A zeroed one is empty. */
#ifndef COMMON_OS_TEMPORARY_H
#define COMMON_OS_TEMPORARY_H

#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/text.h"

struct temporary {
    bool open;
    int fd;
};

bool temporary_write(struct temporary *file, struct text bytes, off_t offset, struct error *error);
/* Fails unless the file has all those bytes. A gap before a write reads as zeros. */
bool temporary_read(const struct temporary *file, void *into, size_t size, off_t offset,
                    struct error *error);
void temporary_close(struct temporary *file);

#endif
