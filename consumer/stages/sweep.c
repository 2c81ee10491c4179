/* Deletes the tombstones whose time is up: at the start, and then every hour or sooner. It takes no
 * job, but gives a query of its own to the stages behind it. */
#include "stages/stage.h"

#define LONGEST_PAUSE (3600 * SECOND)

struct sweeper {
    struct stage stage;
    struct query query;
    struct operation operation;
    const struct operation *operations[1];
};

/* An engine that is away needs no warning here, since the writes report that. */
static void on_swept(void *context, const struct verdict *verdicts)
{
    struct stage *stage = context;
    struct outside *outside = stage->chain->outside;
    const int64_t lifetime = stage->chain->options.sink->tombstones_for;
    if (verdicts[0].kind != VERDICT_STORED && verdicts[0].kind != VERDICT_RETRY)
        outside->warn(outside, false, "cannot delete old tombstones", NULL, verdicts[0].error);
    stage_set_timer(stage, LARGER(SMALLER(lifetime, LONGEST_PAUSE), SECOND));
}

static void on_timer(void *context)
{
    struct sweeper *sweeper = context;
    struct stages *chain = sweeper->stage.chain;
    sweeper->query =
        (struct query){.fields = TEXT(""),
                       .spared = TEXT(""),
                       .expired_at = chain->outside->wall(chain->outside) / MILLISECOND};
    sweeper->operation = (struct operation){.kind = OPERATION_DELETE,
                                            .query = &sweeper->query,
                                            .index = text_of(chain->options.sink->tombstones)};
    sweeper->operations[0] = &sweeper->operation;
    const struct sink_job job = {
        .operations = sweeper->operations, .count = 1, .done = on_swept, .context = sweeper};
    stage_offer(chain, sweeper->stage.next, &job);
}

static void open_sweeper(struct stage *stage)
{
    stage_set_timer(stage, 0);
}

const struct stage_kind sweep_stage = {
    .stage_size = sizeof(struct sweeper),
    .open = open_sweeper,
    .on_timer = on_timer,
};
