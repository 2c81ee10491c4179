/* How an engine makes an index from a definition that declares all of it, and compares the two. */
#ifndef ENGINE_DECLARED_H
#define ENGINE_DECLARED_H

#include "engine/catalog.h"
#include "engine/outline.h"
#include "engine/write.h"

/* Seeing to it that one index exists. */
struct creation {
    struct list link;
    struct sink *sink;
    const struct index_declaration *declaration;
    const char *index;
    /* VERDICT_STORED, or a retry. Both are good during the call. */
    void (*done)(void *context, const struct creation *creation, struct verdict verdict);
    void *context;
    bool is_alias; /* The engine's finding. */
    struct arena arena;
    void *state; /* The engine's, in that arena; NULL at first. */
};

struct declared_calls {
    /* What can be known to be wrong without asking the engine. */
    bool (*check)(struct text definition, struct error *);
    void (*outline)(struct text definition, struct outline *);
    /* Appends a line for each place where an index that exists differs. It blocks. */
    bool (*compare)(struct catalog *, const struct index_look *live, struct text definition,
                    struct buffer *lines, struct error *);
    /* Leads to one creation_finish. Others may do the same at once, and any may die at any step. */
    void (*create)(struct creation *);
    void (*free_state)(void *state); /* Optional. */
};

/* Takes the members from `sink` to `context`. Nothing is retried, and `done` comes from the loop.
 */
void creation_start(struct creation wanted);

/* The rest is for the engines' files. All but the first free the creation. */

/* `json` may be empty. `done` gets the creation. */
void creation_send(struct creation *creation, const char *method, const char *path,
                   struct text json, http_done_fn *done);
void creation_finish(struct creation *creation, bool made);
void creation_fail(struct creation *creation, enum verdict_kind kind,
                   const struct engine_error *failure);
void creation_fail_by(struct creation *creation, const struct http_reply *reply);
void creation_free(struct creation *creation);

#endif
