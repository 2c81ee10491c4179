/* The state of an index's latest rebuild, as the engine stores it. No I/O.
 *
 * Users have stored records. A member may be added if a record means the same without it; any other
 * change needs a new RECORD_FORMAT, and a way to read the old.
 */
#ifndef REINDEX_RECORD_H
#define REINDEX_RECORD_H

#include "settings/settings.h"

#define RECORD_FORMAT 1
#define LOAD_PREFIX "load_"
#define ABORT_ADVICE "'bulkhop reindex abort' gives the rebuild up"

/* A state is recorded before its work is done. */
enum run_state {
    RUN_NONE,
    RUN_BEGINNING,
    RUN_LOADING,
    RUN_CHECKING,
    RUN_CATCHING_UP, /* From here on, a load could overwrite a newer change. */
    RUN_SWAPPING,
    RUN_CLEANING_UP,
    RUN_FINISHED,
    RUN_ABORTING,
    RUN_ABORTED,
    RUN_ROLLING_BACK,
    RUN_ROLLED_BACK,
    RUN_STATE_COUNT,
};

/* One `load`, which alone writes this part of the record. */
struct load_record {
    const char *source, *command;   /* The second is a digest, as COMMAND may have a secret. */
    const char *queue, *dead_queue; /* Of a queue source. */
    int64_t dead_before;            /* How many messages that dead-letter queue had at first. */
    bool made_queue, lost_queue;    /* The second: it was deleted under this load. */
    int64_t processed, parked, total;
    int64_t began_at, updated_at; /* From record_stamp. */
    int64_t source_time;          /* See source_find_time. 0 if it is not known. */
    bool has_as_of, allows_gaps;
    bool done;
    const char *key; /* Of the entry, in the record. */
};

/* No string is NULL: what is not set is "". Times are those of clock_wall, and 0 until then. */
struct record {
    enum run_state state;
    const char *index, *id, *new_index;
    const char *new_birth;  /* See struct index_look. */
    const char *owner;      /* The process that last took the run over. Only it may write. */
    bool whole;             /* `reindex run` began the run, and may resume it. */
    const char *definition; /* A digest. */
    const char *declared;   /* See engine/differences.h. */
    const char *usual_settings, *uptime; /* See struct tuning_calls. */
    struct strings live;                 /* The queues that are copied. */
    bool watched;                        /* See struct live. Not so in a run that 0.2.0 began. */
    const char *blocked;                 /* The index that may have our write block. */
    const char *target, *target_identity, *retired; /* Of the swap. */
    const char *permit;         /* The swap's, while that may still be granted. */
    struct strings kept;        /* Old indexes, the oldest first. */
    struct strings retirements; /* "TIME NAME": an old index has all that was stored before. */
    int64_t intended_at;        /* When the swap was last intended, which is before its hold. */
    bool is_held;               /* A rollback takes the live queues over. */
    int64_t carried, refused_carried; /* Documents that were carried over; and those refused. */
    const char *error;                /* What last stopped the run. */
    int64_t parked_live;              /* Live changes that the new index refused. */
    int64_t began_at, ended_at;
    int64_t loads_since; /* From record_stamp. The loads that began earlier do not count. */

    struct load_record *loads;
    size_t load_count;
};

/* Empty `json` gives RUN_NONE. All of the result lives in `arena`. */
bool record_read(struct text json, struct arena *arena, struct record *record, struct error *error);

/* Writes all but the loads. */
void record_write(const struct record *record, struct buffer *out);

/* One load's entry. The record has it as a string, since an engine may count every nested key
 * against a limit, and under a key of its own that begins with LOAD_PREFIX. */
void record_write_load(const char *run, const struct load_record *load, struct buffer *out);

/* The counter that orders the loads: it is above every stamp in the record. It also keeps up with
 * `now`, so that a rate can be worked out. After a load on a machine whose clock says 11:00, one on
 * a machine that says 10:05 gets 11:00 and a microsecond. */
int64_t record_stamp(const struct record *record, int64_t now);

/* Makes it the record of a new run. Only the index's name and the old indexes outlast a run. */
void record_start_run(struct record *record, const char *id, int64_t now, struct arena *arena);

/* The old index of that name, or the latest if `name` is NULL. NULL if it is not kept. */
const char *record_find_kept(const struct record *record, const char *name, struct error *error);

/* Since when that old index lacks changes. 0 if that is not known. */
int64_t record_find_retirement(const struct record *record, const char *name);

/* Takes `name` out of `kept`, and puts `retired` at its end. */
void record_note_retired(struct record *record, const char *name, struct arena *arena);

/* Says that the command cannot follow the record's state. Always false. */
bool record_refuse(const struct record *record, struct error *error);

/* What the record keeps of a definition or a COMMAND; "" of no text. */
const char *record_digest(struct text text, struct arena *arena);

const char *run_state_name(enum run_state state);

static inline bool run_state_is_open(enum run_state state)
{
    return state != RUN_NONE && state != RUN_FINISHED && state != RUN_ABORTED &&
           state != RUN_ROLLED_BACK;
}

#endif
