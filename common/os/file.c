#include "common/os/file.h"

#include <stdio.h>

#define SIZE_LIMIT ((size_t)1 << 20)

bool file_read(const char *path, struct buffer *out, struct error *error)
{
    FILE *file = fopen(path, "rb");
    if (file == NULL)
        return FAIL_SYSTEM(error, "cannot read %s", path);
    const size_t size = fread(buffer_reserve(out, SIZE_LIMIT + 1), 1, SIZE_LIMIT + 1, file);
    const bool whole = !ferror(file) || FAIL_SYSTEM(error, "cannot read %s", path);
    fclose(file);
    out->size += size;
    return whole && (size <= SIZE_LIMIT || FAIL(error, "%s is larger than 1 MiB", path));
}

bool file_read_secret(const char *path, const char *value, struct buffer *out, struct error *error)
{
    out->size = 0;
    if (path == NULL) {
        buffer_append(out, text_of(value));
        return true;
    }
    struct buffer contents = {0};
    bool good = file_read(path, &contents, error);
    const struct text line = text_trim(text_without_bom(buffer_text(&contents)));
    if (good &&
        (line.size == 0 || text_has(line, '\n') || text_has(line, '\r') || text_has(line, '\0')))
        good = FAIL(error, "%s must hold one line of text", path);
    if (good)
        buffer_append(out, line);
    buffer_free(&contents);
    return good;
}
