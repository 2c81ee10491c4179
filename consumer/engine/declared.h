/* How an engine reads a definition that declares all of an index, and compares an index with it. */
#ifndef ENGINE_DECLARED_H
#define ENGINE_DECLARED_H

#include "engine/catalog.h"
#include "engine/outline.h"

struct declared_calls {
    /* Finds what is wrong with a definition, as far as that shows without asking the engine. */
    bool (*check)(struct text definition, struct error *);
    void (*outline)(struct text definition, struct outline *);
    /* Appends a line for each place where an index that exists differs from the outline of its
     * definition. The call blocks, and allocates in that outline's arena. */
    bool (*compare)(struct catalog *, const struct index_look *live, const struct outline *wanted,
                    struct buffer *lines, struct error *);
};

#endif
