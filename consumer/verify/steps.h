/* What the steps of verifying share. Nothing outside verify/ includes this. */
#ifndef VERIFY_STEPS_H
#define VERIFY_STEPS_H

#include "engine/inspect.h"
#include "source/sharing.h"
#include "verify/changes.h"
#include "verify/expected.h"
#include "verify/newer.h"
#include "verify/verify.h"

struct verification {
    struct runtime *runtime;
    struct lock lock;
    struct live live;
    struct source_job job;
    const struct verify_options *options;
    struct verify_result *result;
    struct index_facts facts;
    struct index_look look; /* Of the index that is compared. */
    bool has_pipeline;      /* An ingest pipeline runs on some of the source's writes. */
    struct sharing sharing;
    struct queries scope; /* One query, or none. */
    struct expected expected;
    struct changes changes;
    struct newer newer;
    struct findings findings;
    int64_t deletes, doubled; /* How many findings would delete, and how many are doubled. */
};

/* guards.c: reasons not to compare, or not to write. Each message says what to do. */

/* Fills in `look` and `sharing`, and the runtime's names, which say what queues feed the index. */
bool guards_pass_names(struct verification *verification, struct error *error);
/* Fills in `facts`. */
bool guards_pass_index(struct verification *verification, struct error *error);
/* Sets `has_pipeline`. */
bool guards_pass_pipeline(struct verification *verification, struct text pipeline,
                          struct error *error);
/* Whether the index has been neither swapped nor made again since `look`. */
bool guards_pass_identity(const struct verification *verification, struct error *error);
/* Whether enough of the live changes are known to write. */
bool guards_pass_changes(const struct verification *verification, struct error *error);
bool guards_pass_backslashes(const struct verification *verification, struct error *error);
bool guards_pass_deletes(const struct verification *verification, struct error *error);

/* survey.c: what differs, apart from the documents that live changes have touched. */

/* Reads the index against `expected`, into `findings`. */
bool survey_index(struct verification *verification, struct error *error);
/* Learns of the changes so far. */
bool survey_catch_up(struct verification *verification, int64_t deadline, struct error *error);
/* Takes the next finding, which is good until the next call, and counts it in the result. Its kind
 * is DIFFERENCE_NONE if a live change has touched it, or any since the source's time. */
bool survey_take_finding(struct verification *verification, struct finding *finding,
                         struct error *error);
/* Sets `deletes` and `doubled`, and leaves the findings to be taken. */
bool survey_review(struct verification *verification, struct error *error);

/* repair.c: takes findings, and writes them. */
bool repair_index(struct verification *verification, struct error *error);

#endif
