/* A program that runs beside this one. A zeroed child has already ended well. */
#ifndef COMMON_OS_CHILD_H
#define COMMON_OS_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/error.h"

struct child {
    const char *name;
    pid_t pid; /* 0 once it has ended. */
};

/* `words` ends with NULL, and must outlive the child. With `piped`, its standard output becomes
 * this process's standard input; without, it goes to standard error. */
bool child_start(struct child *child, const char *const *words, bool piped, struct error *error);

/* Never waits. False when it finds that the child has failed. */
bool child_poll(struct child *child, struct error *error);

/* Asks it to end, unless it has. */
void child_stop(struct child *child);

#endif
