/* Where a live index differs from its declared definition. An engine rewrites some values and hides
 * others, so a rebuild notes in its record how the new index compared when it was made: what the
 * engine rewrote then is no difference, and an edit of the file is one even if it does not show.
 * The two functions block, and their results live in the arena of the catalog's client. */
#ifndef ENGINE_DIFFERENCES_H
#define ENGINE_DIFFERENCES_H

#include "engine/catalog.h"
#include "engine/outline.h"

/* How an engine reads a definition that declares all of an index, and compares an index with it. */
struct declared_calls {
    /* Finds what is wrong with a definition, as far as that shows without asking the engine. */
    bool (*check)(struct text definition, struct error *);
    void (*outline)(struct text definition, struct outline *);
    /* Appends a line for each place where an index that exists differs from the outline of its
     * definition. The call blocks, and allocates in that outline's arena. */
    bool (*compare)(struct catalog *, const struct index_look *live, const struct outline *wanted,
                    struct buffer *lines, struct error *);
};

/* For an index that is fresh from `definition`. The note is the record's member "declared". */
bool differences_note(struct catalog *catalog, const struct index_look *made,
                      struct text definition, const char **note, struct error *error);
/* A line for each difference. A record that cannot be read counts as none. */
bool differences_find(struct catalog *catalog, const struct index_look *live,
                      struct text definition, struct text *lines, struct error *error);

#endif
