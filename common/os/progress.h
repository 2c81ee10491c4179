/* How far a long job has come: a bar if standard error is a terminal, and else a log line every
 * few seconds. */
#ifndef COMMON_OS_PROGRESS_H
#define COMMON_OS_PROGRESS_H

#include "common/os/log.h"

struct progress {
    const struct log *log;
    const char *task;
    bool on_terminal, drawn;
    int64_t began_at, show_at;
};

/* `log` and `task` must outlive the progress. */
void progress_begin(struct progress *progress, const struct log *log, const char *task);
/* `total` is 0 if it is unknown. Call it as often as you like. */
void progress_show(struct progress *progress, int64_t done, int64_t total);
/* Wipes the bar. */
void progress_end(struct progress *progress);

/* How many are done in a second. */
int64_t progress_rate(int64_t done, int64_t elapsed);
/* -1 if there is too little to judge by. */
int64_t progress_seconds_left(int64_t done, int64_t total, int64_t elapsed);

#endif
