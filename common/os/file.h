/* Small files, read whole. */
#ifndef COMMON_OS_FILE_H
#define COMMON_OS_FILE_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Appends the file to `out`. A file over 1 MiB is refused. */
bool file_read(const char *path, struct buffer *out, struct error *error);
/* Replaces the contents of `out` with the file's one line if `path` is set, else with `value`. */
bool file_read_secret(const char *path, const char *value, struct buffer *out, struct error *error);

#endif
