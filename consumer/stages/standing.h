/* What each name that a queue writes to stands for: an index or an alias, with or without a
 * pipeline that moves documents. Replies give signs of a change, and a look settles them.
 *
 * A name has a standing if the mapping spells it out, or once a write to it has landed elsewhere.
 */
#ifndef STAGES_STANDING_H
#define STAGES_STANDING_H

#include "stages/stage.h"

struct standing {
    struct text name;                            /* With a NUL after it. */
    const struct index_declaration *declaration; /* Or NULL. */
    bool exists, is_alias;                       /* An alias that is gone still counts as one. */
    bool spans_indexes;                          /* These two are as in struct index_sight. */
    uint64_t birth;
    bool led_elsewhere;     /* A write has, and no look has shown whether by an alias. */
    bool reroutes, renames; /* A pipeline has given a document another index, or another id. */
    uint64_t signs, settled_signs;
    int64_t hidden_at; /* When the engine last refused a look; or 0. */
};

/* A look in progress. It must stay where it is until `done`. */
struct look {
    /* Set these two. The verdict is VERDICT_STORED or a retry, and is good during the call. */
    void (*done)(void *context, struct verdict verdict);
    void *context;

    struct stages *chain;
    struct index_job job;
    struct standing before; /* Signs that come during the look need another. */
};

/* Gives a standing to each index that the mapping spells out. */
void standings_open(struct stages *chain);
/* NULL if the name has none. A standing lives as long as the chain. */
struct standing *standings_find(const struct stages *chain, struct text name);
/* The names that a write can require to be aliases, as a job wants them. */
struct strings standings_list_aliases(const struct stages *chain, struct arena *arena);
/* Learns from the engine's own verdict on a write. */
void standings_note(struct stages *chain, const struct operation *operation,
                    const struct verdict *verdict);
/* Also makes a declared index that is missing, and logs an index that was lost. It fails for an
 * alias that is gone, unless that is declared. `name` must outlive the look. */
void standings_look(struct stages *chain, const char *name, struct look *look);

/* False for a while after the engine has refused a look. */
bool standing_can_be_seen(const struct standing *standing, int64_t wall);
/* Why an operation that found no document may have looked in the wrong place; or NULL. */
const char *standing_find_objection(const struct standing *standing,
                                    const struct operation *operation);

static inline bool standing_needs_look(const struct standing *standing, int64_t wall)
{
    return standing != NULL && standing->signs != standing->settled_signs &&
           standing_can_be_seen(standing, wall);
}

/* A write that requires an alias fails if the alias is gone, and also if it is rerouted. */
static inline bool standing_can_require_alias(const struct standing *standing)
{
    return standing != NULL && standing->is_alias && !standing->reroutes;
}

#endif
