/* What `bulkhop check` looks at. Each finding is a line on standard output. */
#ifndef CHECK_CHECK_H
#define CHECK_CHECK_H

#include "settings/settings.h"

enum finding {
    FINDING_FINE,
    FINDING_WARNING, /* A delivery promise may not hold. */
    FINDING_PROBLEM, /* `run` would not work. */
};

/* Fill in `settings`, and zero the rest. */
struct checkup {
    const struct settings *settings;
    size_t problems;
};

/* Fails, with nothing printed, if a mapping does not compile. */
bool checkup_settings(struct checkup *checkup, struct error *error);
void checkup_broker(struct checkup *checkup);
void checkup_engine(struct checkup *checkup);

PRINTF_LIKE(3, 4)
void checkup_report(struct checkup *checkup, enum finding finding, const char *format, ...);

#endif
