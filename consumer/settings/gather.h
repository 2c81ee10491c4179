/* Collects what the file, the environment and the flags assign. */
#ifndef SETTINGS_GATHER_H
#define SETTINGS_GATHER_H

#include "settings/value.h"

#define EVERY_QUEUE SIZE_MAX

struct assignment {
    const struct setting *setting;
    struct value value;
    size_t queue; /* A position in the file's `queues`, or EVERY_QUEUE. */
};

/* All that this points to lives in the arena. */
struct assignments {
    struct assignment *items; /* The weakest first. */
    size_t count;
    const struct value *queues; /* The file's list, or NULL. */
};

bool gather_assignments(const struct settings_sources *sources, struct arena *arena,
                        struct assignments *assignments, struct error *error);

/* What the preset that `choice` names assigns. */
bool gather_preset(const struct value *choice, struct arena *arena, struct assignments *assignments,
                   struct error *error);

#endif
