/* The course of one command through a rebuild: which step comes next, given the record and what the
 * steps so far have observed. No I/O and no clock, so a unit test can walk every state.
 *
 * The record names each intent before the step that acts on it. So a command may die after any
 * step, and the next one finds out what happened, and goes on. */
#ifndef REINDEX_COURSE_H
#define REINDEX_COURSE_H

#include "reindex/record.h"
#include "source/source.h"

struct rebuild_options {
    struct source_options shared;
    struct text definition; /* A JSON object, or empty. */
    /* It has a path if the definition is to say all about the new index. */
    struct index_declaration declaration;
    bool if_changed, async_translog, replace_index;
    bool force; /* A rollback carries nothing over. */
    int64_t max_shrink, keep;
    const char *to; /* Of a rollback; or NULL. */
};

enum goal {
    GOAL_RUN,
    GOAL_BEGIN,
    GOAL_FINISH,
    GOAL_ABORT,
    GOAL_ROLLBACK,
};

/* By the file that takes them. A name in backquotes is the member of struct observations that the
 * step fills in. */
enum step {
    STEP_NONE, /* The command is over. */

    /* rebuild.c */
    STEP_READ,       /* Read the record. The first time, also take the lock and the run over. */
    STEP_SAVE,       /* Write the record, as course_next has changed it. */
    STEP_SAVE_ERROR, /* Try to record why the command has failed, for `status`. */
    STEP_REMARK,     /* Log the course's remark. */
    STEP_LOOK,       /* `live` */

    /* begin.c */
    STEP_COMPARE, /* `differs` */
    STEP_CHECK_SOURCE,
    STEP_DRAFT, /* Make a new run's record, unsaved. `live` */
    STEP_CREATE_INDEX,
    STEP_COPY_CHANGES, /* Bind the catch-up queues. */
    STEP_WARN_OF_AGE,
    STEP_ANNOUNCE_RESUMING,
    STEP_CHECK_ABANDONED,
    STEP_LOAD,

    /* finish.c */
    STEP_CHECK_LOADED, /* The loads, the parked messages and the size. */
    STEP_CATCH_UP,
    STEP_MAKE_DURABLE,
    STEP_CHECK_CAUGHT_UP, /* The parked messages and the size, again. */

    /* carry.c */
    STEP_CHECK_SPAN,    /* Whether the journal has all the changes that must not be undone. */
    STEP_READ_CHANGES,  /* Before a catch-up, which then has the copies of all that was read. */
    STEP_CARRY,         /* Carry over what the index that is to go live is known to lack. */
    STEP_CHECK_CARRIED, /* The parked messages, with the carried documents that were refused. */

    /* swap.c */
    STEP_CHOOSE_HOLD,     /* `has_queues`, `by_block` */
    STEP_LOOK_AT_TARGET,  /* `target_identity`, `retired_name`, `permit` */
    STEP_GRANT_PERMIT,    /* See struct catalog_calls. */
    STEP_HOLD_QUEUES,     /* Take the live queues over. */
    STEP_BLOCK,           /* Hold the consumers with a write block instead. */
    STEP_BLOCK_FOR_CLONE, /* `block_refused` */
    STEP_APPLY_LAST,      /* Catch up within --hold-timeout, */
    STEP_CARRY_LAST,      /* and carry over all that is left. */
    STEP_CLONE,           /* `clone_refused` */
    STEP_CONFIRM_READY, /* Refresh, and see that the run, its index and the hold are still ours. */
    STEP_SWAP,          /* `swap_error`. The step itself cannot fail. */
    STEP_REVOKE_PERMIT,
    STEP_CONFIRM_HOLD,
    STEP_LOOK_FOR_COPIES, /* `has_copies` */
    STEP_MEND_LIVE,       /* Take the queues over, and catch up into the index that is live. */
    STEP_AWAIT_STRAYS,    /* Pause for requests that are on their way to the old index. */
    STEP_RELEASE_QUEUES,
    STEP_UNBLOCK,

    /* cleanup.c */
    STEP_STOP_COPYING,   /* Delete the catch-up queues, but keep what was parked from them. */
    STEP_DISCARD_COPIES, /* Delete that too. */
    STEP_DELETE_SOURCE_QUEUES,
    STEP_DROP_NEW,
    STEP_DROP_CLONE,
    STEP_DROP_OLDEST, /* The first of the record's `kept`. */
    STEP_COUNT,
};

struct observations {
    struct index_look live; /* What the index's name stands for. */
    bool differs;           /* From the definition. */
    bool has_queues;        /* There are live queues to hold. */
    bool by_block;          /* The live queues cannot be taken over. */
    bool has_copies;        /* Every catch-up queue is still there, and bound. */
    bool block_refused, clone_refused;
    const char *target_identity; /* Of the course's `target`. */
    const char *retired_name;    /* Where a swap with that would leave the live documents. */
    const char *permit;          /* A name that no other swap's permit has. */
    struct error swap_error;
};

struct course;
typedef bool phase_fn(struct course *);

/* It owns nothing. Set the first four members, and zero the rest. */
struct course {
    enum goal goal;
    const struct rebuild_options *options;
    struct record *record;
    struct arena *arena;

    struct observations seen; /* The steps write these, */
    const char *target;       /* and read these: the index that is to go live, */
    const char *remark;       /* and a line to log. */
    enum log_level remark_level;

    bool failed;
    struct error error; /* Why it has failed. */
    bool unchanged;     /* --if-changed has found nothing to do. */

    /* The rest is course.c's. */
    enum step step;
    phase_fn *phase, *on_failure;
    uint64_t taken, saved; /* The steps and the states of this phase so far, a bit for each. */
    bool records_errors;
    int64_t now;
};

/* The step to take now. It may change the record, which a STEP_SAVE then stores. `failure` is why
 * the last step failed, or NULL. `now` is clock_wall's. */
enum step course_next(struct course *course, const struct error *failure, int64_t now);

/* Two reasons not to swap, which the steps also ask about. */
bool course_allows_replacing(const struct rebuild_options *options, const struct index_look *live,
                             struct error *error);
/* Someone may have made the new index live by hand. */
bool course_is_not_yet_live(const struct record *record, const struct index_look *live,
                            struct error *error);

#endif
