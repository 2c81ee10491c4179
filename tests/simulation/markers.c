/* What must hold of the answer to a marker, on which `wait` rests. */
#include "world.h"

/* The promise ends where order does: with a returned marker, once the prefetch has changed. */
static bool is_promised(const struct world *world, const struct channel *channel, int number)
{
    return world->scenario.options.ordered &&
           !(world->scenario.changes_prefetch && channel->cramped &&
             channel->deliveries[number].returns > 0);
}

void check_answer(struct world *world, struct channel *channel, const struct message *marker)
{
    const int number = letter_number(world, letter_of(world, marker));
    struct delivery *delivery = &channel->deliveries[number];
    world_require(world,
                  world->letters[number].is_marker && delivery->state == DELIVERY_ADMITTED &&
                      !delivery->answered,
                  "message %d is answered twice, or is no marker", number);
    delivery->answered = true;
    for (int i = 0; is_promised(world, channel, number) && i < number; i++)
        world_require(world,
                      world->letters[i].place == PLACE_GONE ||
                          is_settled(world, channel, &world->letters[i]),
                      "marker %d is answered before message %d is settled", number, i);
}

static bool has_bad_changes(const struct world *world)
{
    for (size_t i = 0; i < world->letter_count; i++)
        for (size_t j = 0; j < world->letters[i].count; j++)
            if (change_is_bad(&world->letters[i].changes[j]))
                return true;
    return false;
}

/* Only a stuck message or the delivery limit lets a marker go out of turn. */
void check_marker_ack(struct world *world, const struct channel *channel, int number)
{
    const struct scenario *scenario = &world->scenario;
    const bool is_calm = scenario->fault_percent == 0 && scenario->alarm == ALARM_NONE &&
                         scenario->outages[0].until == 0 && !channel->frozen &&
                         !world->shelf.has_failed && !has_bad_changes(world) &&
                         !any_near_limit(world);
    world_require(world,
                  !is_calm || !world->letters[number].is_marker ||
                      channel->deliveries[number].answered,
                  "marker %d is acked without an answer", number);
}
