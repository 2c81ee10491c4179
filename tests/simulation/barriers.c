/* What must hold around a query: it runs apart from all that it can touch, and no replay can reach
 * across it. */
#include "world.h"

/* The promise ends with the order. */
static bool is_excused(const struct channel *channel, int older, int newer)
{
    return channel->cramped && (channel->deliveries[newer].overtaken & BIT(older)) != 0;
}

static bool may_touch(const struct letter *letter, const struct change *change)
{
    for (const struct change *at = letter->changes; at < letter->changes + letter->count; at++)
        if (at->where > 0 && (at->spans || change_index(at) == change_index(change)))
            return true;
    return false;
}

static void check_earlier_letters(struct world *world, const struct channel *channel,
                                  const struct change *change)
{
    for (int i = 0; i < change->number / MAX_CHANGES; i++) {
        const struct letter *letter = &world->letters[i];
        if (letter->place == PLACE_GONE || letter->count == 0 ||
            is_excused(channel, i, change->number / MAX_CHANGES))
            continue;
        world_require(world, change->where == 0, "query %d goes while message %d can come again",
                      change->number, i);
        world_require(world, !may_touch(letter, change),
                      "change %d goes while the query of message %d can come again", change->number,
                      i);
    }
}

static void check_company(struct world *world, const struct process *process,
                          const struct change *change)
{
    const struct letter *own = &world->letters[change->number / MAX_CHANGES];
    for (const struct job *job = process->jobs; job < process->jobs + MAX_IN_FLIGHT; job++) {
        for (size_t i = 0;
             job->request != NULL && request_needs_lease(job->request) && i < job->request->count;
             i++) {
            const struct change *other = change_of(world, job->request->operations[i]);
            const struct letter *its = &world->letters[other->number / MAX_CHANGES];
            world_require(world,
                          !(change->where > 0 && (its == own || may_touch(own, other))) &&
                              !(other->where > 0 && (its == own || may_touch(its, change))),
                          "changes %d and %d are in flight together, and one is a query",
                          change->number, other->number);
        }
    }
}

void check_barriers(struct world *world, const struct process *process,
                    const struct request *request)
{
    if (world->scenario.style != STYLE_QUERIES || request->kind != REQUEST_WRITE)
        return;
    for (size_t i = 0; i < request->count; i++) {
        const struct change *change = change_of(world, request->operations[i]);
        world_require(world, change->where == 0 || request->count == 1, "query %d has company",
                      change->number);
        check_earlier_letters(world, &process->channel, change);
        check_company(world, process, change);
    }
}
