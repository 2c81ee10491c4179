/* What the kinds of source share. source.c calls their files, and those call reading.c. Nothing
 * outside source/ includes this. */
#ifndef SOURCE_READING_H
#define SOURCE_READING_H

#include "common/os/child.h"
#include "common/os/progress.h"
#include "source/source.h"

struct reading {
    const struct source_job *job;
    struct runtime *runtime;            /* The job's. */
    const struct source_spec *source;   /* The job's. */
    const struct queue_settings *model; /* Lends its mapping and its batches. */
    struct pipeline *pipeline;          /* NULL until it is started. */
    struct list run;                    /* Messages that are read, and not yet fed. */
    size_t run_bytes;
    struct child command;
    struct source_counts counts;
    int64_t busy_at; /* Silence before this time does not count towards --idle. */
    struct progress progress;
};

/* reading.c */
void reading_count(struct reading *reading);
bool reading_await_command(struct reading *reading, struct error *error);
/* Starts COMMAND, if there is one, and awaits its end unless its output is the source. */
bool reading_run_command(struct reading *reading, struct error *error);
/* For consuming the source, if it is a queue or a stream. */
struct subscription_terms reading_terms(const struct reading *reading);
/* Without `terms`, the pipeline is to be fed. */
bool reading_start_pipeline(struct reading *reading, const struct subscription_terms *terms,
                            struct error *error);
/* Takes a message for a pipeline that is fed. `estimate` is how many there will be in all. */
bool reading_feed(struct reading *reading, struct message *message, int64_t estimate,
                  struct error *error);
/* Feeds the messages so far, without waiting for a full run. */
bool reading_hand_over(struct reading *reading, struct error *error);
/* Feeds the last messages, and waits until all are settled. */
bool reading_end_feed(struct reading *reading, struct error *error);
/* Whether a queue or a stream has been silent for --idle. */
bool reading_is_idle(struct reading *reading);
/* Handles events for at most `duration`. False if the reading must stop. */
bool reading_turn(struct reading *reading, int64_t duration, struct error *error);

/* age.c: refuses an undated file, if it could undo a change. */
bool source_check_age(const struct source_job *job, struct error *error);

/* file.c, for standard input too; index.c, queue.c and stream.c. */
bool source_read_file(struct reading *reading, struct error *error);
bool source_check_index(const struct source_job *job, struct error *error);
bool source_read_index(struct reading *reading, struct error *error);
bool source_check_queue(const struct source_job *job, struct error *error);
bool source_read_queue(struct reading *reading, struct error *error);
bool source_check_stream(const struct source_job *job, struct error *error);
bool source_read_stream(struct reading *reading, struct error *error);

#endif
