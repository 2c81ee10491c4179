/* What a pipeline logs and counts. */
#ifndef PIPELINE_JOURNAL_H
#define PIPELINE_JOURNAL_H

#include "batch/window.h"
#include "common/base/histogram.h"
#include "common/os/repeats.h"

/* Zero all but the log. */
struct journal {
    struct log log;
    struct repeats repeats;

    uint64_t stored, skipped, requeued; /* Messages. */
    uint64_t parked[REASON_COUNT];
    uint64_t requeues[CAUSE_COUNT];
    uint64_t retries, reconnects;
    struct histogram batch_messages;
    struct histogram request_time, time_to_stored; /* In buckets of milliseconds. */

    uint32_t late_answers; /* Of the queue's leader, in a row. */

    /* The last of each; the broker's two are empty while all is well. */
    struct error engine_fault, broker_fault, parking_fault;
};

void journal_subscribed(struct journal *journal, const char *url, int64_t prefetch);
void journal_lost(struct journal *journal, bool was_subscribed, const char *error, int64_t now);
/* After each answer of the queue's leader, which took `delay`. */
void journal_lease(struct journal *journal, bool held, int64_t delay, int64_t now);
void journal_timed_out(struct journal *journal, const char *error, int64_t now);
void journal_disorder(struct journal *journal, int64_t now);
void journal_batch(struct journal *journal, const struct batch_report *report, int64_t now);
/* `behind` messages that were not yet in the window go back too. */
void journal_requeue(struct journal *journal, const struct requeue_report *report, size_t behind,
                     int64_t now);
void journal_reply(struct journal *journal, const struct request *request,
                   const struct verdict *verdicts, int64_t now);
/* `failure` is NULL if the broker confirmed the copy. */
void journal_parking(struct journal *journal, const struct parking *parking, const char *failure,
                     int64_t now);
/* For a message that counts as parked but stays where it was read, at a line or an offset. */
void journal_left(struct journal *journal, const struct parking *parking, int64_t now);

uint64_t journal_count_parked(const struct journal *journal);
/* Stored, skipped or parked. */
uint64_t journal_count_settled(const struct journal *journal);

#endif
