#include "common/os/file.h"

#include <fcntl.h>

#include "common/base/inlet.h"

static bool read_bytes(const char *path, size_t mib, struct buffer *out, struct error *error)
{
    const size_t limit = mib << 20;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_SYSTEM(error, "cannot read %s", path);
    struct inlet *inlet = inlet_open(fd, false);
    struct text piece;
    bool good;
    while ((good = inlet_read(inlet, &piece, error)) && piece.size > 0 && out->size <= limit)
        buffer_append(out, piece);
    inlet_close(inlet);
    return (good || FAIL_IN(error, "%s", path)) &&
           (out->size <= limit || FAIL(error, "%s is larger than %zu MiB", path, mib));
}

/* Joined files have a byte-order mark each, and Windows puts a ^Z after them. */
static void append_lines(struct buffer *out, const char *lines)
{
    struct text rest = text_of(lines);
    if (rest.size > 0 && rest.data[rest.size - 1] == '\x1A')
        rest.size--;
    while ((rest = text_without_bom(rest)).size > 0) {
        const size_t length = strcspn(rest.data, "\r\n");
        buffer_append(out, text_take(&rest, SMALLER(length, rest.size)));
        const bool returns = text_skip(&rest, "\r");
        if (text_skip(&rest, "\n") || returns)
            buffer_append_byte(out, '\n');
    }
}

bool file_read_up_to(const char *path, size_t mib, struct buffer *out, struct error *error)
{
    struct buffer bytes = {0};
    const bool good =
        read_bytes(path, mib, &bytes, error) &&
        (!text_has(buffer_text(&bytes), '\0') || FAIL(error, "%s: " INLET_NULS, path));
    if (good)
        append_lines(out, buffer_string(&bytes));
    buffer_free(&bytes);
    return good;
}

bool file_read(const char *path, struct buffer *out, struct error *error)
{
    return file_read_up_to(path, 1, out, error);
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
    const struct text line = text_trim(buffer_text(&contents));
    if (good && (line.size == 0 || text_has(line, '\n')))
        good = FAIL(error, "%s must hold one line of text", path);
    if (good)
        buffer_append(out, line);
    buffer_free(&contents);
    return good;
}
