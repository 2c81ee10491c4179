/* A program that runs beside this one. A zeroed child has already ended well. */
#ifndef COMMON_OS_CHILD_H
#define COMMON_OS_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/error.h"

struct child {
    const char *name;
    pid_t pid; /* 0 once the child has ended. */
};

/* `words` ends with NULL, and must outlive the child. With `piped`, the child's standard output
 * becomes this process's standard input; without, that output goes to standard error. The
 * child gets SIGTERM when the calling thread ends, even by SIGKILL. */
bool child_start(struct child *child, const char *const *words, bool piped, struct error *error);

/* Never waits. False if the child has just been found to have failed. */
bool child_poll(struct child *child, struct error *error);

/* Asks the child to end, unless it has ended. */
void child_stop(struct child *child);

#endif
