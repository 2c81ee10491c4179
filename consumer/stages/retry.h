/* When a stage tries something again by itself. Every other failure goes back to the window as a
 * verdict, and the window decides. */
#ifndef STAGES_RETRY_H
#define STAGES_RETRY_H

#include "stages/stage.h"

enum retried {
    RETRIED_PAGE,     /* A page of a query's writes, of which none got through. */
    RETRIED_CONFLICT, /* A look and a write, between which another writer came. */
    RETRIED_INDEXES,  /* The making of the declared indexes, at the start. */
};

/* The pause before the next try, after so many failures in a row; or NEVER, to give up. A try that
 * got some of the way counts as 0 failures. */
int64_t retry_pause(struct stages *chain, enum retried what, uint32_t failures);

#endif
