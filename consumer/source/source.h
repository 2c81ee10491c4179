/* A source gives all the documents that an index should have: a file, a command's output, a queue,
 * a stream or another index. Reading one passes its messages through a pipeline. */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H

#include "runtime/runtime.h"
#include "source/input.h"

#define SOURCE_FORMS "FILE, -, queue:NAME, stream:NAME[@OFFSET|@TIME] or index:NAME"

/* Of --max-deletes and --max-shrink. */
#define NOT_GIVEN (-1)

enum source_form {
    FROM_FILE,
    FROM_STDIN,
    FROM_QUEUE,
    FROM_STREAM,
    FROM_INDEX,
};

struct source_spec {
    enum source_form kind;
    const char *written, *name;
    struct stream_start start;
    struct input *input;              /* Turns the values of a file into messages. */
    const struct sink_settings *sink; /* Where an index is; NULL for the other kinds. */
    const char *const *command;       /* COMMAND, up to a NULL; or NULL. */
    const char *mapped_like;          /* A queue's name; NULL for the index's first live queue. */
    int64_t total, idle;              /* --total and --idle. */
};

/* What any command that reads a source beside the live consumers is told. */
struct source_options {
    const char *index;
    struct source_spec source;
    bool no_live;
    bool complete;   /* The source has every document and field, whoever shares the index. */
    int64_t as_of;   /* On the wall clock; or 0. */
    bool allow_gaps; /* The journal need not have every change since `as_of`. */
    int64_t max_parked, wait_timeout, hold_timeout;
};

struct source_counts {
    int64_t processed, parked;
    int64_t total;     /* --total, or else an estimate; 0 if there is none. */
    int64_t by_others; /* What other workers have processed of the same queue. */
    bool is_deleted;   /* The source is a queue or a stream, and was deleted meanwhile. */
};

/* One reading of a source. All that it points to is borrowed. */
struct source_job {
    struct runtime *runtime;
    const struct source_options *options;
    const char *into;                  /* The index that the operations are for. */
    const struct diversion *diversion; /* Optional: takes the engine's place. */
    bool is_live;                      /* Changes to the index are being copied, or will be. */
    bool only_compares;                /* Nothing will be written. */
    int64_t began_at;                  /* The run's start, on the wall clock. */
    struct strings live_queues; /* Optional: queues that the settings must have, to wait for. */
    /* Optional: whether consumers of the source's queue may be workers on the same job. */
    bool (*has_workers)(void *context, bool *any, struct error *);
    /* Optional: called after each turn of the loop. It may set `by_others`, or end the reading. */
    bool (*on_turn)(void *context, struct source_counts *, struct error *);
    void *context;
};

/* Reads one of SOURCE_FORMS into the first four members, which borrow `written`. */
bool source_parse(const char *written, struct arena *arena, struct source_spec *source,
                  struct error *error);
/* The queue whose mapping and batch settings the source's messages get. */
const struct queue_settings *source_choose_model(const struct runtime *runtime,
                                                 const struct source_spec *source);
/* What can be known to be wrong with the source before any work is done. That includes a file of
 * unknown age, and source_check_span. Call runtime_look_at_names first. */
bool source_check(const struct source_job *job, struct error *error);
/* Whether some of the source exists already, and so may lack the latest changes. */
bool source_is_old(struct runtime *runtime, const struct source_spec *source, bool *old,
                   struct error *error);
/* Fails if the journal may lack a change since --as-of, unless gaps are allowed. A gap may be noted
 * late, so ask again after a marker, before relying on the changes. */
bool source_check_span(const struct source_job *job, struct error *error);
/* The source's time, on the wall clock: a change since then wins over it. That is --as-of; or else
 * the start of COMMAND, for which this awaits a marker; or else that of the run. Call it just
 * before source_read. */
bool source_find_time(const struct source_job *job, int64_t *time, struct error *error);
/* Whether it is a file from before the run, with no --as-of, and so older than its time says. */
bool source_is_undated(const struct source_job *job);
/* Runs COMMAND, and reads to the source's end. `counts` is filled in either way. */
bool source_read(const struct source_job *job, struct source_counts *counts, struct error *error);

/* Whether the source is the very index that the command is about. */
static inline bool source_is_own_index(const struct runtime *runtime,
                                       const struct source_spec *source)
{
    return source->sink == &runtime->settings->sink && strcmp(source->name, runtime->index) == 0;
}

/* The percentage of an index that a source may lack. A publisher that pauses looks like one that
 * has finished, so a source that `ends_in_silence` may lack nothing, unless a limit is `given`. */
static inline int64_t source_limit_loss(int64_t given, bool ends_in_silence)
{
    return given != NOT_GIVEN ? given : ends_in_silence ? 0 : 10;
}

/* Words to put after the name of that limit in an error. */
static inline const char *source_explain_limit(int64_t given, int64_t allowed)
{
    return given == NOT_GIVEN && allowed == 0
               ? " (none may go without --total, as a queue's publisher may only have paused)"
               : "";
}

static inline bool source_needs_broker(const struct source_spec *source)
{
    return source->kind == FROM_QUEUE || source->kind == FROM_STREAM;
}

#endif
