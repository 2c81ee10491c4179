/* What must hold around a query: it runs apart from all that it can touch, and no replay can reach
 * across it, except within a run of groups. */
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

/* The query of a letter that replaces or empties one group; or NULL. */
static const struct change *group_query(const struct letter *letter)
{
    const struct change *last = &letter->changes[LARGER(letter->count, 1) - 1];
    return letter->is_each ||
                   (letter->count == 1 && last->where > 0 && last->kind == OPERATION_DELETE)
               ? last
               : NULL;
}

/* Only what has left the queue, or writes nothing, may lie between the letters of a run. */
static bool may_share_run(const struct world *world, const struct channel *channel, int older,
                          int newer)
{
    const struct change *own = group_query(&world->letters[newer]);
    for (int i = older; own != NULL && i < newer; i++) {
        const struct letter *letter = &world->letters[i];
        const struct change *its = group_query(letter);
        if (letter->count > 0 && letter->place != PLACE_GONE && !is_excused(channel, i, newer) &&
            (its == NULL || its->spans != own->spans))
            return false;
    }
    return own != NULL;
}

static void check_earlier_letters(struct world *world, const struct channel *channel,
                                  const struct change *change)
{
    for (int i = 0; i < change->number / MAX_CHANGES; i++) {
        const struct letter *letter = &world->letters[i];
        if (letter->place == PLACE_GONE || letter->count == 0 ||
            may_share_run(world, channel, i, change->number / MAX_CHANGES) ||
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
                          const struct change *change, bool vets)
{
    const struct letter *own = &world->letters[change->number / MAX_CHANGES];
    for (const struct job *job = process->jobs; job < process->jobs + MAX_IN_FLIGHT; job++) {
        for (size_t i = 0; job->request != NULL && request_needs_lease(job->request) &&
                           !(vets && job->request->vets) && i < job->request->count;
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
        world_require(world, (change->where > 0) == (request->operations[0]->query != NULL),
                      "change %d is in the wrong company", change->number);
        check_earlier_letters(world, &process->channel, change);
        check_company(world, process, change, request->vets);
    }
}
