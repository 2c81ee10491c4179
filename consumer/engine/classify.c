#include "engine/classify.h"

enum verdict_kind classify_blame(const struct sink_job *job)
{
    return job->alone && !job->probe ? VERDICT_REFUSED : VERDICT_UNCLEAR;
}

enum verdict_kind classify_status(const struct sink_job *job, int status)
{
    switch (status) {
    case 400:
    case 500:
        return VERDICT_UNCLEAR;
    case 413:
        return job->count == 1 && classify_blame(job) == VERDICT_REFUSED ? VERDICT_REFUSED
                                                                         : VERDICT_TOO_LARGE;
    case 429:
        return VERDICT_THROTTLED;
    default:
        return VERDICT_RETRY;
    }
}

struct verdict classify_nonsense(const struct sink_job *job, const char *what)
{
    return (struct verdict){.kind = job->count > 1 ? VERDICT_UNCLEAR : VERDICT_RETRY,
                            .error = text_of(what)};
}
