#include "common/os/printer.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#define PATIENCE_MS 100

/* Leaves in `rest` what the reader did not take in time. A pipe that is ready takes PIPE_BUF bytes
 * without blocking. */
static bool print(struct text *rest, int patience_ms, struct error *error)
{
    struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};
    while (rest->size > 0 && poll(&out, 1, patience_ms) != 0) {
        const ssize_t written = write(out.fd, rest->data, SMALLER(rest->size, PIPE_BUF));
        if (written < 0)
            return FAIL_SYSTEM(error, "cannot write to standard output");
        *rest = text_after(*rest, (size_t)written);
    }
    return true;
}

bool printer_add(struct printer *printer, struct text text, struct error *error)
{
    if ((printer->size == 0 && !print(&text, PATIENCE_MS, error)) ||
        !temporary_write(&printer->kept, text, printer->size, error))
        return false;
    printer->size += (off_t)text.size;
    return true;
}

bool printer_finish(struct printer *printer, struct error *error)
{
    bool good = true;
    for (off_t at = 0; good && at < printer->size; at += PIPE_BUF) {
        char bytes[PIPE_BUF];
        struct text piece = {.data = bytes, .size = (size_t)SMALLER(printer->size - at, PIPE_BUF)};
        good = temporary_read(&printer->kept, bytes, piece.size, at, error) &&
               print(&piece, -1, error);
    }
    temporary_close(&printer->kept);
    printer->size = 0;
    return good;
}
