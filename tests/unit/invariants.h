/* What must be true of a window between any two calls. The simulation checks this too. */
#ifndef TESTS_INVARIANTS_H
#define TESTS_INVARIANTS_H

#include "batch/window.h"

/* Looks at every write. Gives the first invariant that is broken, or NULL. */
const char *window_check(const struct window *window);

#endif
