/* What must hold when messages go back to the queue. Together, these leave the broker a message to
 * drop only if its last three returns were forced or came before the window had it, and if the last
 * was a consumer timeout, only if the window had no warning or no way to park it. */
#include "world.h"

static bool is_within(const struct world *world, uint32_t returns, uint32_t more)
{
    const uint32_t limit = world->scenario.delivery_limit;
    return limit > 0 && returns + more >= limit;
}

bool any_near_limit(const struct world *world)
{
    for (size_t i = 0; i < world->letter_count; i++)
        if (is_within(world, world->letters[i].returns, 2))
            return true;
    return false;
}

void check_requeue(struct world *world, const struct process *process, const struct action *action)
{
    const struct window_options *options = &world->scenario.options;
    world_require(world, action->kind != ACTION_NACK || !options->ordered,
                  "a nack reorders an ordered queue");
    world_require(
        world, action->requeue.cause != CAUSE_REFUSAL || options->failure.requeue != REQUEUE_NEVER,
        "a refusal is requeued against the policy");
    world_require(world, process->in_flight == 0 || !process->channel.subscribed,
                  "messages are requeued with a request in flight");
    for (size_t i = 0; i < world->letter_count; i++) {
        const struct delivery *delivery = &process->channel.deliveries[i];
        if (world->letters[i].is_marker) /* If the queue drops one, whoever waits asks again. */
            continue;
        world_require(
            world, delivery->state != DELIVERY_ADMITTED || !is_within(world, delivery->returns, 2),
            "message %zu is requeued near the delivery limit", i);
    }
}

/* Whether the window knows that trying the message would risk it. */
static bool is_warned(const struct world *world, const struct process *process, int number)
{
    const uint32_t returns = process->channel.deliveries[number].returns;
    return process->last_loss != LOSS_NONE && returns > 0 &&
           is_within(world, returns, process->last_loss == LOSS_TIMEOUT);
}

void check_last_try(struct world *world, const struct process *process, int number)
{
    world_require(world, !is_warned(world, process, number),
                  "message %d is tried again at the delivery limit", number);
}

/* The window needs a second to give up on a parking, and cannot give up near the delivery limit. */
static bool is_held_up(const struct world *world, const struct channel *channel)
{
    const struct scenario *scenario = &world->scenario;
    const int64_t margin = scenario->options.request_timeout + scenario->consumer_timeout / 10;
    if (any_near_limit(world) && (channel->blocked_at != 0 || channel->cramped))
        return true;
    return channel->blocked_at != 0 && channel->blocked_at + PATIENCE > world->now - margin;
}

void check_timeout(struct world *world, const struct process *process)
{
    const struct scenario *scenario = &world->scenario;
    const struct channel *channel = &process->channel;
    if (channel->frozen || channel->hindered)
        return;
    world_require(world,
                  scenario->options.consumer_timeout != scenario->consumer_timeout ||
                      is_held_up(world, channel),
                  "the broker has to enforce a consumer timeout that the window knows");
    for (int i = 0; channel->blocked_at == 0 && i < (int)world->letter_count; i++) {
        const struct delivery *delivery = &channel->deliveries[i];
        if (world->letters[i].is_marker) /* As at a requeue, the queue may drop one. */
            continue;
        world_require(world,
                      delivery->state != DELIVERY_ADMITTED || !is_warned(world, process, i) ||
                          world->now - delivery->admitted_at < scenario->consumer_timeout / 2,
                      "message %d times out again at the delivery limit", i);
    }
}
