#include "batch/concurrency.h"

#include "common/base/memory.h"
#include "settings/batch.h"

#define ROUNDS_TO_RETAKE_BASE 32
#define FIRST_PATIENCE 64
#define LONGEST_PATIENCE 1024

struct concurrency concurrency_start(size_t most)
{
    return (struct concurrency){.limit = SMALLER(USUAL_IN_FLIGHT, most), .most = most};
}

static void begin_round(struct concurrency *concurrency, size_t limit)
{
    concurrency->limit = limit;
    concurrency->replies = concurrency->operations = 0;
    concurrency->time = 0;
    concurrency->reached = false;
}

static bool may_grow(const struct concurrency *concurrency)
{
    return concurrency->limit < concurrency->most &&
           (concurrency->limit + 1 != concurrency->refused_at ||
            concurrency->since >= concurrency->patience);
}

/* The aim is to have one or two requests waiting at the engine. With 6 in flight that each take
 * twice the base, 3 are being worked on and 3 wait, so the limit falls. Harder documents look the
 * same. So a limit that cannot grow goes back to 2 now and then, to measure the base afresh. */
static size_t choose_limit(struct concurrency *concurrency)
{
    const size_t limit = concurrency->limit;
    const double cost = (double)LARGER(concurrency->time, 1) / (double)concurrency->operations;
    const bool retakes = limit <= USUAL_IN_FLIGHT;
    concurrency->base = retakes ? cost : SMALLER(concurrency->base, cost);
    concurrency->base_age = retakes ? 0 : concurrency->base_age + 1;
    if (limit >= concurrency->refused_at)
        concurrency->refused_at = 0;
    const double waiting = (double)limit * (1 - concurrency->base / cost);
    if (waiting < 1)
        return may_grow(concurrency) ? limit + 1 : limit;
    if (concurrency->base_age >= ROUNDS_TO_RETAKE_BASE && limit < concurrency->most)
        return USUAL_IN_FLIGHT;
    return waiting > 2 ? limit - 1 : limit;
}

void concurrency_on_reply(struct concurrency *concurrency, size_t among, size_t operations,
                          int64_t time)
{
    concurrency->since++;
    if (among > concurrency->limit) /* The request was sent under an earlier limit. */
        return;
    concurrency->operations += operations;
    concurrency->time += time;
    concurrency->reached |= among >= concurrency->limit;
    if (++concurrency->replies >= concurrency->limit)
        begin_round(concurrency,
                    concurrency->reached ? choose_limit(concurrency) : concurrency->limit);
}

/* Each time that the same number in flight is refused again, the wait for its next try doubles. */
void concurrency_on_throttled(struct concurrency *concurrency, size_t among)
{
    const size_t refused_at = LARGER(among, 2);
    if (refused_at > concurrency->limit)
        return;
    concurrency->patience = refused_at == concurrency->refused_at
                                ? SMALLER(2 * concurrency->patience, LONGEST_PATIENCE)
                                : FIRST_PATIENCE;
    concurrency->refused_at = refused_at;
    concurrency->since = 0;
    begin_round(concurrency, refused_at - 1);
}
