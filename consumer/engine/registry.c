#include "engine/engine.h"

/* Each is a descriptor, defined in its engine's folder. */
#define ENGINES(ENTRY)                                                                             \
    ENTRY(elasticsearch_engine)                                                                    \
    ENTRY(opensearch_engine)                                                                       \
    ENTRY(meilisearch_engine)

#define DECLARATION(name) extern const struct engine name;
#define CHOICE(name) &(name).choice,

ENGINES(DECLARATION)

const struct engine_choice *const engine_registry[] = {ENGINES(CHOICE) NULL};
