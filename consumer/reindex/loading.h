/* What the kinds of load share. load.c calls them, and they call loading.c. */
#ifndef REINDEX_LOADING_H
#define REINDEX_LOADING_H

#include "common/os/child.h"
#include "common/os/progress.h"
#include "reindex/steps.h"

#define REPORT_INTERVAL SECOND

struct load {
    struct rebuild *rebuild;
    const struct load_source *source;
    const struct diversion *diversion; /* Or NULL. */
    struct queue_settings queue;       /* Made up, even for a file. */
    struct pipeline *pipeline;
    struct child command;

    struct load_record entry;
    int64_t by_others; /* Processed from the same queue. */
    int64_t report_at, relock_at;
    int64_t busy_at; /* When silence last said nothing about the source. */
    struct progress progress;
};

/* loading.c */
/* Brings `entry` up to date. */
void load_count(struct load *load);
bool load_write_entry(struct load *load, struct error *error);
bool load_is_still_ours(const struct rebuild *rebuild, const struct record *record,
                        struct error *error);
bool load_start_command(struct load *load, struct error *error);
bool load_await_command(struct load *load, struct error *error);
bool load_start_pipeline(struct load *load, struct pipeline_options options, struct error *error);
/* Whether a queue or a stream has been silent for --idle. */
bool load_is_idle(struct load *load);
/* Handles events for at most `duration`, and keeps the record. False if the load must stop. */
bool load_turn(struct load *load, int64_t duration, struct error *error);

/* load_file.c, for standard input too. */
bool load_file(struct load *load, struct error *error);

/* load_index.c. It replaces the mapping of `queue`. */
bool load_check_index(struct rebuild *rebuild, struct error *error);
bool load_index(struct load *load, struct error *error);

/* load_queue.c */
bool load_check_queue(struct rebuild *rebuild, struct error *error);
/* Fills in the entry, before it is first recorded. */
bool load_describe_queue(struct load *load, struct error *error);
bool load_queue(struct load *load, struct error *error);

/* load_stream.c */
bool load_check_stream(struct rebuild *rebuild, struct error *error);
bool load_stream(struct load *load, struct error *error);

#endif
