/* Which of a job's queries takes a document that their search has found. The answer is what it
 * would be if the messages had been written one at a time. No I/O. */
#ifndef STAGES_TURNS_H
#define STAGES_TURNS_H

#include "common/base/arena.h"
#include "engine/job.h"

struct turns {
    struct search_group *groups; /* One for each of the queries' distinct `fields`. */
    size_t group_count;
    struct turn *queries; /* By group, and then in the job's order. */
    size_t *starts;       /* Of each group among those, and their end. */
    struct written *written;
    size_t written_count;
};

/* The turns live in `arena`, and borrow from the job. */
struct turns turns_make(const struct sink_job *job, struct arena *arena);
/* Sets the query's position in the job. False if all spare the document. */
bool turns_choose(const struct turns *turns, const struct match *match, size_t *position);

#endif
