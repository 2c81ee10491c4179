/* A query's work, in steps as matcher.c does it. Each step writes some of what matches. */
#include "world.h"

void query_write(struct world *world, struct record *records, const struct change *query,
                 int percent)
{
    for (int i = change_index(query); i < DOCUMENTS; i += INDEXES)
        if (records[i].exists && records[i].group == query->where &&
            (query->spared & BIT(i)) == 0 && (percent == 100 || world_chance(world, percent)))
            engine_write(&records[i], query, false);
}

static int64_t step_time(struct world *world)
{
    const int64_t timeout = world->scenario.consumer_timeout;
    const int64_t longest = timeout / STEPS_IN_TIMEOUT;
    return timeout > 0 ? longest - world_roll(world, (int)longest / 4) : world_delay(world);
}

static bool has_progressed(const struct world *world, const struct channel *channel)
{
    for (size_t i = 0; i < world->letter_count; i++)
        if (world->letters[i].count > 0 && channel->deliveries[i].stage == STAGE_ACKED)
            return true;
    return false;
}

static void give_up(struct world *world, struct process *process, struct job *job)
{
    const int64_t timeout = world->scenario.consumer_timeout;
    struct change *query = change_of(world, job->request->operations[0]);
    const int64_t began_at =
        query->number % MAX_CHANGES == 0
            ? job->request->sent_at
            : process->channel.deliveries[query->number / MAX_CHANGES].written_at;
    query->overran |= (timeout > 0 && world->now - began_at >= timeout / 5) ||
                      (process->misled && !has_progressed(world, &process->channel));
    world_trace(world, "  the query is unfinished");
    job->verdicts[0] = (struct verdict){VERDICT_UNFINISHED, .error = TEXT("no time is left")};
    world_schedule(world, 0, EVENT_REPLY, process, job);
}

bool query_step(struct world *world, struct process *process, struct job *job)
{
    if (job->request->kind != REQUEST_WRITE || job->request->operations[0]->query == NULL)
        return false;
    const struct change *query = change_of(world, job->request->operations[0]);
    if (!window_has_time_for(process->window, job->request, world->now)) {
        give_up(world, process, job);
        return true;
    }
    if (job->steps++ == query->steps || !window_has_lease(process->window, world->now))
        return false;
    check_lease(world, process);
    query_write(world, world->records, query, 20);
    world_schedule(world, step_time(world), EVENT_DEPART, process, job);
    return true;
}
