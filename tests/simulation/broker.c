/* A model of one quorum queue with one consumer. */
#include "world.h"

void broker_open(struct world *world)
{
    world->broker.open = true;
    world->broker.first_tag = world->broker.last_tag + 1;
}

static void put_back(struct world *world, struct letter *letter)
{
    const uint32_t limit = world->scenario.delivery_limit;
    letter->place = PLACE_READY;
    if (++letter->returns <= limit || limit == 0)
        return;
    /* Enough crashes and disconnects do this, whatever the consumer does. */
    world_trace(world, "the broker drops message %d", letter_number(world, letter));
    letter->place = PLACE_GONE;
    letter->doubtful = true;
}

/* Closing a channel returns its messages in order. */
void broker_close(struct world *world)
{
    world->broker.open = false;
    for (size_t i = 0; i < world->letter_count; i++)
        if (world->letters[i].place == PLACE_UNACKED)
            put_back(world, &world->letters[i]);
}

struct letter *broker_peek(struct world *world)
{
    struct letter *first = NULL;
    size_t unacked = 0;
    for (size_t i = 0; i < world->letter_count; i++) {
        struct letter *letter = &world->letters[i];
        unacked += letter->place == PLACE_UNACKED;
        if (letter->place == PLACE_READY && (first == NULL || letter->rank < first->rank))
            first = letter;
    }
    return world->broker.open && unacked < world->scenario.prefetch ? first : NULL;
}

struct letter *broker_deliver(struct world *world)
{
    struct letter *letter = broker_peek(world);
    if (letter != NULL) {
        letter->place = PLACE_UNACKED;
        letter->tag = ++world->broker.last_tag;
    }
    return letter;
}

/* A nack may send its messages to the back of the queue. */
static void nack(struct world *world, struct letter *letter)
{
    put_back(world, letter);
    if (world_chance(world, 50))
        letter->rank = ++world->broker.last_rank;
}

void broker_settle(struct world *world, const struct action *action)
{
    const int tag = (int)action->tag;
    world_require(world, world->process.subscribed && action->tag >= world->broker.first_tag,
                  "tag %d is settled after its channel is gone", tag);
    if (!world->broker.open)
        return; /* The consumer has yet to notice. */
    bool found = false;
    for (size_t i = 0; i < world->letter_count; i++) {
        struct letter *letter = &world->letters[i];
        if (letter->place != PLACE_UNACKED || letter->tag > action->tag ||
            (action->kind == ACTION_ACK_ONE && letter->tag != action->tag))
            continue;
        found |= letter->tag == action->tag;
        if (action->kind == ACTION_NACK) {
            nack(world, letter);
        } else {
            check_ack(world, letter);
            letter->place = PLACE_GONE;
        }
    }
    world_require(world, found, "tag %d is settled twice, or was never delivered", tag);
}

bool broker_is_drained(const struct world *world)
{
    for (size_t i = 0; i < world->letter_count; i++)
        if (world->letters[i].place != PLACE_GONE)
            return false;
    return true;
}
