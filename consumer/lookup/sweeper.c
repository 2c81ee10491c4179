#include "lookup/sweeper.h"

#include <stdlib.h>

#include "common/base/duration.h"
#include "common/os/clock.h"

#define LONGEST_PAUSE (3600 * SECOND)

struct sweeper {
    struct matcher *matcher;
    const struct sink_settings *settings;
    const struct log *log;
    struct event *timer;
    struct query query;
    struct operation operation;
    const struct operation *operations[1];
};

/* An engine that is away is reported by the writes. */
static void on_swept(void *context, void *token, const struct verdict *verdicts)
{
    struct sweeper *sweeper = context;
    const struct timeval pause =
        clock_timeval(LARGER(SMALLER(sweeper->settings->tombstones_for, LONGEST_PAUSE), SECOND));
    (void)token;
    if (verdicts[0].kind != VERDICT_STORED && verdicts[0].kind != VERDICT_RETRY)
        LOG(sweeper->log, LOG_WARN, "cannot delete old tombstones",
            FIELD_TEXT("error", verdicts[0].error));
    evtimer_add(sweeper->timer, &pause);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct sweeper *sweeper = context;
    (void)fd, (void)what;
    sweeper->query.expired_at = clock_wall() / MILLISECOND;
    matcher_start(sweeper->matcher,
                  &(struct sink_job){sweeper->operations, 1, .done = on_swept, sweeper});
}

struct sweeper *sweeper_create(struct event_base *loop, struct matcher *matcher,
                               const struct sink_settings *settings, const struct log *log)
{
    struct sweeper *sweeper = memory_alloc(sizeof(*sweeper));
    *sweeper = (struct sweeper){
        matcher,
        settings,
        log,
        memory_require(evtimer_new(loop, on_timer, sweeper)),
        .query = {TEXT(""), .spared = TEXT("")},
        .operation = {OPERATION_DELETE, .query = &sweeper->query,
                      .index = text_of(settings->tombstones)},
        .operations = {&sweeper->operation},
    };
    event_active(sweeper->timer, EV_TIMEOUT, 0);
    return sweeper;
}

void sweeper_destroy(struct sweeper *sweeper)
{
    if (sweeper != NULL)
        event_free(sweeper->timer);
    free(sweeper);
}
