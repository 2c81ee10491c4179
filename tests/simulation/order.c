/* What must hold of the order of messages, and where that ends. */
#include "world.h"

/* A cramped window may know only the order of delivery. */
static bool comes_before(const struct channel *channel, int older, int newer)
{
    return !channel->cramped || channel->deliveries[older].tag < channel->deliveries[newer].tag;
}

/* A write that a query can touch is never sent before it (see barriers.c), but may be parked. */
static bool shares_document(const struct letter *earlier, const struct letter *letter,
                            const struct delivery *delivery)
{
    return (earlier->documents & letter->documents) != 0 &&
           !(earlier->has_query && delivery->parked_as == REASON_DELIVERY_LIMIT);
}

/* A crash would replay an earlier message over this one, unless this one wrote nothing. */
void check_overtaking(struct world *world, const struct channel *channel, int number)
{
    const struct letter *letter = &world->letters[number];
    const struct delivery *delivery = &channel->deliveries[number];
    const bool wrote_nothing =
        delivery->parked_as != REASON_NONE && (letter->count == 1 || !delivery->written);
    if (!world->scenario.options.ordered || wrote_nothing)
        return;
    for (int i = 0; i < number; i++)
        world_require(world,
                      channel->deliveries[i].state != DELIVERY_ADMITTED ||
                          !shares_document(&world->letters[i], letter, delivery) ||
                          !comes_before(channel, i, number),
                      "message %d is acked past message %d, which shares a document", number, i);
}

void check_disorder(struct world *world, const struct channel *channel)
{
    world_require(world, channel->inverted, "disorder is reported, but all came in order");
    world_require(world, channel->cramped, "disorder is reported, but all could be sorted");
}

/* If a cramped window acks message 2 ahead of message 1, their documents stay wrong. If a create is
 * involved, merely writing 2 first is enough. The window must report such disorder, with two
 * exceptions, in which it has nothing to compare 1 with: the channel ends before 1 is written, or
 * the window stood empty through a freeze. */
void excuse_disorder(struct world *world, const struct channel *channel)
{
    for (size_t i = 0; channel->cramped && !world->scenario.versioned && i < world->letter_count;
         i++) {
        const struct delivery *newer = &channel->deliveries[i];
        const uint64_t lasting = newer->state == DELIVERY_ACKED ? UINT64_MAX
                                 : newer->written               ? world->created
                                                                : 0;
        for (size_t j = 0; newer->overtaken != 0 && j < i; j++) {
            const struct delivery *older = &channel->deliveries[j];
            const bool is_through = older->state == DELIVERY_ACKED || older->written;
            if ((newer->overtaken & BIT(j)) != 0 &&
                (channel->reported || channel->frozen || !is_through))
                world->disordered |=
                    world->letters[i].documents & world->letters[j].documents & lasting;
        }
    }
}
