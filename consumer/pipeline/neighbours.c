#include "pipeline/neighbours.h"

#include <stdlib.h>

#include "settings/writes.h"

struct neighbour {
    enum writes_turn turn;
    enum writes_turn awaited_from; /* The queues of its indexes wait for it, from this turn on. */
    int awaits;                    /* For how many queues it waits. */
    int64_t paused_at;             /* When it was last in doubt, or waited; or 0. */
};

struct neighbours {
    const struct settings *settings;
    struct neighbour queues[];
};

struct neighbours *neighbours_create(const struct settings *settings)
{
    struct neighbours *neighbours =
        memory_alloc(sizeof(*neighbours) + settings->queue_count * sizeof(struct neighbour));
    neighbours->settings = settings;
    for (size_t i = 0; i < settings->queue_count; i++)
        neighbours->queues[i] = (struct neighbour){.turn = writes_find_turn(&settings->queues[i]),
                                                   .awaited_from = TURN_COUNT};
    return neighbours;
}

void neighbours_destroy(struct neighbours *neighbours)
{
    free(neighbours);
}

static bool may_share_documents(const struct queue_settings *a, const struct queue_settings *b)
{
    const bool are_shards = a->first_shard != NULL && a->first_shard == b->first_shard;
    return a != b && !are_shards && writes_may_share_index(a, b);
}

static enum writes_turn find_awaited_from(const struct neighbours *neighbours, size_t position,
                                          struct neighbour_news news, int64_t now)
{
    const struct settings *settings = neighbours->settings;
    const struct neighbour *self = &neighbours->queues[position];
    if (news.in_doubt)
        return TURN_MAKES;
    const bool is_behind = news.oldest_at <= self->paused_at && !news.engine_failing &&
                           settings->queues[position].lane == LANE_LIVE &&
                           now - self->paused_at < settings->sink.timeout;
    return is_behind ? (enum writes_turn)(self->turn + 1) : TURN_COUNT;
}

void neighbours_note(struct neighbours *neighbours, size_t position, struct neighbour_news news,
                     int64_t now)
{
    const struct settings *settings = neighbours->settings;
    struct neighbour *self = &neighbours->queues[position];
    if (news.in_doubt || self->awaits > 0)
        self->paused_at = now;
    const enum writes_turn before = self->awaited_from;
    const enum writes_turn after = find_awaited_from(neighbours, position, news, now);
    self->awaited_from = after;
    for (size_t i = 0; after != before && i < settings->queue_count; i++) {
        struct neighbour *other = &neighbours->queues[i];
        if (may_share_documents(&settings->queues[i], &settings->queues[position]))
            other->awaits += (other->turn >= after) - (other->turn >= before);
    }
}

bool neighbours_must_wait(const struct neighbours *neighbours, size_t position)
{
    return neighbours->queues[position].awaits > 0;
}
