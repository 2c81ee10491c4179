/* Keeps a fault that comes again and again from flooding the log. No clock; for one thread. */
#ifndef COMMON_OS_REPEATS_H
#define COMMON_OS_REPEATS_H

#include "common/os/log.h"

struct repeat {
    const char *message;
    enum log_level level;
    int64_t until;
    uint64_t count;
};

/* A zeroed one is ready. */
struct repeats {
    struct repeat kinds[16];
};

/* Whether to log one more line of this kind. `message` is kept, and its address names the kind. */
bool repeats_allow(struct repeats *repeats, const struct log *log, enum log_level level,
                   const char *message, int64_t now);
/* Logs how many lines were left out, for each kind whose interval is over. Returns when to call
 * again. */
int64_t repeats_flush(struct repeats *repeats, const struct log *log, int64_t now);

#endif
