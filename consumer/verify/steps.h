/* What the steps of verifying share. Nothing outside verify/ includes this. */
#ifndef VERIFY_STEPS_H
#define VERIFY_STEPS_H

#include "engine/inspect.h"
#include "verify/changes.h"
#include "verify/expected.h"
#include "verify/verify.h"

struct verification {
    struct runtime *runtime;
    struct lock lock;
    struct live live;
    struct source_job job;
    const struct verify_options *options;
    struct verify_result *result;
    struct index_facts facts;
    const char *identity; /* Of the index that is compared. */
    bool has_pipeline;    /* An ingest pipeline runs on some of the source's writes. */
    struct expected expected;
    struct changes changes;
    struct findings findings;
};

/* guards.c: reasons not to compare, or not to write. Each message says what to do. */

/* Fills in `facts` and `identity`. */
bool guards_pass_index(struct verification *verification, struct error *error);
/* Sets `has_pipeline`. */
bool guards_pass_pipeline(struct verification *verification, struct text pipeline,
                          struct error *error);
/* Whether enough of the live changes are known to write. */
bool guards_pass_changes(const struct verification *verification, struct error *error);
bool guards_pass_repair(const struct verification *verification, int64_t deletes,
                        struct error *error);

/* survey.c: what differs, apart from the documents that live changes have touched. */

/* Reads the index against `expected`, into `findings`. */
bool survey_index(struct verification *verification, struct error *error);
/* Takes the next finding, which is good until the next call, and counts it in the result. Its kind
 * is DIFFERENCE_NONE if a live change has touched it. */
bool survey_take_finding(struct verification *verification, struct finding *finding,
                         struct error *error);
/* Counts the findings of extra documents, and leaves them to be taken. */
bool survey_count_deletes(struct verification *verification, int64_t *deletes, struct error *error);

/* repair.c: takes findings, and writes them. */
bool repair_index(struct verification *verification, struct error *error);

#endif
