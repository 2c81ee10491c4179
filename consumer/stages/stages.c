#include <stdlib.h>

#include "stages/stage.h"

/* The stage goes in front of those that the chain has. */
static void add_stage(struct stages *chain, const struct stage_kind *kind)
{
    struct stage *stage = memory_zeroed(1, LARGER(kind->stage_size, sizeof(*stage)));
    *stage = (struct stage){.kind = kind,
                            .chain = chain,
                            .next = chain->first,
                            .timer = {.fire = kind->on_timer, .context = stage}};
    list_init(&stage->works);
    chain->first = stage;
    if (kind->open != NULL)
        kind->open(stage);
}

struct stages *stages_create(const struct stages_options *options, struct outside *outside,
                             uint64_t seed)
{
    const struct stage_kind *const kinds[] = {
        options->claims != NULL ? &claim_stage : NULL,
        &fetch_stage,
        options->diversion != NULL ? &divert_stage : NULL,
        options->creates ? &miss_stage : NULL,
        options->sweeps || options->sweeps_journal ? &sweep_stage : NULL,
        &group_stage,
        &match_stage,
        options->journal != NULL ? &date_stage : NULL,
        engine_of(options->sink->engine)->has_pipelines ? &pipe_stage : NULL,
        &resolve_stage,
        options->minds_fingerprints ? &skip_stage : NULL,
        engine_of(options->sink->engine)->checks_existence ? NULL : &fragment_stage,
        options->creates ? &create_stage : NULL,
        &split_stage,
    };
    struct stages *chain = memory_alloc(sizeof(*chain));
    *chain = (struct stages){.options = *options,
                             .engine = engine_of(options->sink->engine),
                             .outside = outside,
                             .random = seed};
    for (size_t i = COUNT_OF(kinds); i-- > 0;)
        if (kinds[i] != NULL)
            add_stage(chain, kinds[i]);
    return chain;
}

void stages_start(struct stages *stages, const struct sink_job *job)
{
    stage_offer(stages, stages->first, job);
}

void stages_expect_replay(struct stages *stages)
{
    stages->replays++;
    stages->doubted_at = stages->outside->wall(stages->outside);
    stages->flushed.size = 0;
}

void stages_destroy(struct stages *stages)
{
    for (struct stage *stage; (stage = stages->first) != NULL; free(stage)) {
        stages->first = stage->next;
        for (struct list *link; (link = list_take(&stage->works)) != NULL;)
            work_free(CONTAINER_OF(link, struct work, link));
        stage_set_timer(stage, NEVER);
        if (stage->kind->free_stage != NULL)
            stage->kind->free_stage(stage);
    }
    stages->outside->close(stages->outside);
    buffer_free(&stages->flushed);
    buffer_free(&stages->standings);
    arena_free(&stages->arena);
    free(stages);
}
