#include "common/os/repeats.h"

#include "common/base/duration.h"

#define INTERVAL (10 * SECOND)
#define LINES_AN_INTERVAL 20

static void summarise(struct repeat *kind, const struct log *log)
{
    if (kind->count > LINES_AN_INTERVAL)
        LOG(log, kind->level, "lines left out", FIELD_STRING("like", kind->message),
            FIELD_NUMBER("count", kind->count - LINES_AN_INTERVAL));
    kind->count = 0;
}

bool repeats_allow(struct repeats *repeats, const struct log *log, enum log_level level,
                   const char *message, int64_t now)
{
    struct repeat *kind = repeats->kinds;
    while (kind->message != NULL && kind->message != message)
        if (++kind == repeats->kinds + COUNT_OF(repeats->kinds))
            return true;
    if (now >= kind->until) {
        summarise(kind, log);
        *kind = (struct repeat){.message = message, .level = level, .until = now + INTERVAL};
    }
    return ++kind->count <= LINES_AN_INTERVAL;
}

int64_t repeats_flush(struct repeats *repeats, const struct log *log, int64_t now)
{
    int64_t soonest = NEVER;
    for (size_t i = 0; i < COUNT_OF(repeats->kinds); i++) {
        struct repeat *kind = &repeats->kinds[i];
        if (now >= kind->until)
            summarise(kind, log);
        else if (kind->count > LINES_AN_INTERVAL)
            soonest = SMALLER(soonest, kind->until);
    }
    return soonest;
}
