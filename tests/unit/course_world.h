/* A model of the engine and the broker, as far as a rebuild's steps touch them. It asserts the
 * safety rules as each step is taken. course_test.c walks through its states. */
#ifndef TESTS_COURSE_WORLD_H
#define TESTS_COURSE_WORLD_H

#include "reindex/course.h"

#define MAX_RUNS 3

/* The indexes are numbered. 0 is none; then come the first live one, the new index of each run,
 * and the clone of each run. */
#define FIRST_INDEX 1
#define NEW_INDEX(run) (1 + (run))
#define CLONE(run) (1 + MAX_RUNS + (run))
#define INDEX_COUNT (CLONE(MAX_RUNS) + 1)

enum start_shape {
    SHAPE_ALIAS,
    SHAPE_CONCRETE,
    SHAPE_MISSING,
    SHAPE_TRADING, /* A swap trades two names. */
};

struct scene {
    enum start_shape shape;
    bool by_block;
    struct rebuild_options options;
};

/* Its members are bytes, so it has no padding, and can be hashed. */
struct world {
    uint8_t runs;               /* How many have been recorded. */
    uint8_t live;               /* The documents that the index's name stands for. */
    uint8_t under[INDEX_COUNT]; /* The documents under each other name. */
    uint8_t blocked;            /* The documents that have a write block. */
    uint8_t late_swap;          /* The target of a swap that may still land. */
    bool has_permit, has_copies, queues_held;

    /* Of the latest run's new index. */
    bool loaded, checked, durable, checked_again, went_live;
    bool has_changes; /* Some live changes have been applied. */
    bool behind;      /* It lacks a change that the live consumers have stored. */

    /* Of the index that is to go live, in a rebuild or a rollback. */
    bool lacks_carried;   /* It lacks a change that only carrying can bring. */
    bool has_last_checks; /* Refusals and gaps were looked for after the last carrying. */
};

enum step_result {
    OUTCOME_DONE,
    OUTCOME_FAILED,
    OUTCOME_ANSWER_LOST, /* The step has its effect, but seems to fail. */
    OUTCOME_REFUSED,     /* Of a clone or its block. */
    OUTCOME_LATE,        /* Of a swap. */
    OUTCOME_COUNT,
};

/* The world and one process in it. */
struct moment {
    const struct scene *scene;
    struct world world;
    struct record stored, record;
    struct course course;
    bool step_failed;
    const char *broken_rule; /* The first; or NULL. */
};

struct moment moment_create(const struct scene *scene, struct arena *arena);
void moment_require(struct moment *moment, bool is_kept, const char *rule);
bool moment_allows(enum step step, enum step_result outcome);
void moment_take_step(struct moment *moment, enum step step, enum step_result outcome);
void moment_land_late_swap(struct moment *moment);
/* The number of the index with that name; 0 if there is none. */
uint8_t moment_find(const char *name);

#endif
