/* What must hold around a query: it runs alone, and no replay can reach across it. */
#include "world.h"

/* The promise ends with the order. */
static bool is_excused(const struct channel *channel, int older, int newer)
{
    return channel->cramped && (channel->deliveries[newer].overtaken & BIT(older)) != 0;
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
        world_require(world, !letter->has_query,
                      "change %d goes while the query of message %d can come again", change->number,
                      i);
    }
}

void check_barriers(struct world *world, const struct process *process,
                    const struct request *request)
{
    if (world->scenario.style != STYLE_QUERIES || request->kind != REQUEST_WRITE)
        return;
    for (size_t i = 0; i < request->count; i++) {
        const struct change *change = change_of(world, request->operations[i]);
        world_require(world, change->where == 0 || (request->count == 1 && process->in_flight == 0),
                      "query %d has company", change->number);
        check_earlier_letters(world, &process->channel, change);
    }
    for (const struct job *job = process->jobs; job < process->jobs + MAX_IN_FLIGHT; job++)
        world_require(world,
                      job->request == NULL || job->request->count == 0 ||
                          job->request->operations[0]->query == NULL,
                      "a request joins a query in flight");
}
