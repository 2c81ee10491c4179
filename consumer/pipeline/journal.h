/* What a pipeline logs about its messages. */
#ifndef PIPELINE_JOURNAL_H
#define PIPELINE_JOURNAL_H

#include "batch/window.h"

void journal_batch(const struct log *log, const struct batch_report *report, int64_t now);
/* `behind` messages that were not yet in the window go back too. */
void journal_requeue(const struct log *log, const struct requeue_report *report, size_t behind);
/* Says nothing if the request went well. */
void journal_reply(const struct log *log, const struct request *request,
                   const struct verdict *verdicts);
/* `failure` is NULL if the broker confirmed the copy. */
void journal_parking(const struct log *log, const struct parking *parking, const char *failure);

#endif
