/* Small files, read whole. */
#ifndef COMMON_OS_FILE_H
#define COMMON_OS_FILE_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Appends a text file to `out`: unpacked, with LF for every line end, and no byte-order marks. More
 * than 1 MiB is refused. */
bool file_read(const char *path, struct buffer *out, struct error *error);
/* The same, with another limit. */
bool file_read_up_to(const char *path, size_t mib, struct buffer *out, struct error *error);
/* Replaces the contents of `out` with the file's one line if `path` is set, else with `value`. */
bool file_read_secret(const char *path, const char *value, struct buffer *out, struct error *error);

#endif
