/* A process's requests: any fetching, the way out, the engine's work, and the reply. */
#include "world.h"

/* The engine toils only at more than a message can hold, so a batch of one is always quick. */
static int64_t working_time(struct world *world, const struct request *request)
{
    const struct scenario *scenario = &world->scenario;
    const bool toils =
        scenario->toil > 0 && request->count > MAX_CHANGES && world->now < scenario->toil_until;
    if (toils)
        return (int64_t)(request->count - MAX_CHANGES) * scenario->toil +
               world_roll(world, (int)scenario->toil / 4);
    return world_delay(world);
}

static int64_t fetching_time(struct world *world, const struct request *request)
{
    const bool fetches = request->kind == REQUEST_WRITE && world->scenario.slow_fetches &&
                         world->now < world->scenario.calm_at && world_chance(world, 30);
    return fetches ? world_roll(world, 2500) * MILLISECOND : 0;
}

void job_start(struct world *world, struct process *process, struct request *request)
{
    const int64_t longest = world->scenario.options.request_timeout;
    check_request(world, process, request);
    if (process->in_flight == MAX_IN_FLIGHT)
        return;
    for (size_t i = 0; request->kind == REQUEST_WRITE && i < request->count; i++) {
        const int number = number_of(world, request->operations[i]);
        world_trace(world, "    change %d", change_of(world, request->operations[i])->number);
        check_last_try(world, process, number);
        struct delivery *delivery = &process->channel.deliveries[number];
        if (!delivery->written)
            delivery->written_at = world->now;
        delivery->written = true;
    }
    struct job *job = process->jobs;
    while (job->request != NULL)
        job++;
    process->in_flight++;
    const int64_t fetching = fetching_time(world, request), working = working_time(world, request);
    job->request = request;
    job->due_at = world->now + SMALLER(fetching + working, longest);
    job->is_out = job->has_landed = false;
    job->steps = 0;
    if (fetching > 0)
        world_schedule(world, SMALLER(fetching, longest), EVENT_DEPART, process, job);
    else
        job_depart(world, process, job);
}

void job_depart(struct world *world, struct process *process, struct job *job)
{
    if (query_step(world, process, job))
        return;
    const bool writes = request_needs_lease(job->request);
    job->is_out = !writes || window_has_lease(process->window, world->now);
    if (job->is_out && writes)
        check_lease(world, process);
    for (size_t i = 0; !job->is_out && i < job->request->count; i++)
        job->verdicts[i] = (struct verdict){VERDICT_UNSENT, .error = TEXT("the lease ran out")};
    world_schedule(world, job->is_out ? LARGER(job->due_at - world->now, 0) : 0, EVENT_REPLY,
                   process, job);
}

static void land(struct world *world, struct job *job)
{
    if (job->is_out && !job->has_landed)
        engine_answer(world, job->request, job->verdicts);
    job->has_landed = job->is_out;
}

void job_finish(struct world *world, struct process *process, struct job *job)
{
    land(world, job);
    note_blame(world, process, job);
    window_on_reply(process->window, job->request, job->verdicts, world->now);
    job->request = NULL;
    process->in_flight--;
}

void jobs_land(struct world *world, struct process *process, int percent)
{
    for (struct job *job = process->jobs; job < process->jobs + MAX_IN_FLIGHT; job++)
        if (job->request != NULL && world_chance(world, percent))
            land(world, job);
}
