/* Standard output, for a command that must not wait long for its reader, such as a pager. Once the
 * reader has paused, the rest is kept in a temporary file until the command can afford to wait.
 * A zeroed printer is ready. It bypasses stdio's buffer. */
#ifndef COMMON_OS_PRINTER_H
#define COMMON_OS_PRINTER_H

#include "common/os/temporary.h"

struct printer {
    struct temporary kept;
    off_t size;
};

/* False if the reader has gone, or the text cannot be kept. */
bool printer_add(struct printer *printer, struct text text, struct error *error);
/* Prints what was kept, however long that takes, and leaves the printer empty. */
bool printer_finish(struct printer *printer, struct error *error);

#endif
