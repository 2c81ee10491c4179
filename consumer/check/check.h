/* What `bulkhop check` looks at. Each finding is a line on standard output. */
#ifndef CHECK_CHECK_H
#define CHECK_CHECK_H

#include "engine/engine.h"
#include "settings/settings.h"

enum finding {
    FINDING_FINE,
    FINDING_WARNING, /* A delivery promise may not hold. */
    FINDING_PROBLEM, /* `run` would not work. */
};

/* Fill in the first two members, and zero the rest. */
struct check {
    const struct settings *settings;
    const struct engine *engine;
    size_t problems;
};

/* Fails, with nothing printed, if a mapping does not compile. */
bool check_settings(struct check *check, struct error *error);
void check_broker(struct check *check);
void check_engine(struct check *check);

PRINTF_LIKE(3, 4)
void check_report(struct check *check, enum finding finding, const char *format, ...);

static inline bool check_has_versions(const struct check *check, const struct queue_settings *queue)
{
    return check->engine->has_versions && text_of(queue->mapping.shape.version.text).size > 0;
}

#endif
