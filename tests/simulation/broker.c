/* A model of one queue with a single active consumer. */
#include "world.h"

/* Added to the rank of a message that waits behind all the returned ones. */
#define FRESH (1 << 24)

size_t broker_count(const struct world *world, enum place place)
{
    size_t count = 0;
    for (size_t i = 0; i < world->letter_count; i++)
        count += world->letters[i].place == place;
    return count;
}

void broker_publish(struct world *world, struct letter *letter)
{
    letter->place = PLACE_READY;
    letter->rank = FRESH + ++world->broker.last_rank;
}

static struct letter *first_ready(struct world *world)
{
    struct letter *first = NULL;
    for (struct letter *at = world->letters; at < world->letters + world->letter_count; at++)
        if (at->place == PLACE_READY && (first == NULL || at->rank < first->rank))
            first = at;
    return first;
}

static struct letter *first_unacked(struct world *world)
{
    struct letter *first = NULL;
    for (struct letter *at = world->letters; at < world->letters + world->letter_count; at++)
        if (at->place == PLACE_UNACKED && (first == NULL || at->tag < first->tag))
            first = at;
    return first;
}

static void activate(struct world *world, struct process *process)
{
    size_t returned = 0;
    for (size_t i = 0; i < world->letter_count; i++)
        returned += world->letters[i].place == PLACE_READY && world->letters[i].returns > 0;
    process->channel.cramped |= returned > process->prefetch;
    world->broker.active = process;
    /* Order is most at risk while the returned messages are coming. */
    if (returned > 0 && world->scenario.changes_prefetch && world->now < world->scenario.calm_at &&
        world_chance(world, 50))
        world_schedule(world, world_delay(world),
                       world_chance(world, 50) ? EVENT_STOP : EVENT_CRASH, NULL, NULL);
}

void broker_dispatch(struct world *world)
{
    struct broker *broker = &world->broker;
    for (size_t i = 0; broker->active == NULL && !broker->withholds && i < PROCESSES; i++)
        if (world->processes[i].channel.connected)
            activate(world, &world->processes[i]);
    if (broker->active == NULL)
        return;
    struct letter *letter;
    for (size_t unacked = broker_count(world, PLACE_UNACKED);
         unacked < broker->active->prefetch && (letter = first_ready(world)) != NULL; unacked++) {
        letter->place = PLACE_UNACKED;
        letter->tag = ++broker->last_tag;
        letter->delivered_at = world->now;
        channel_expect(world, broker->active, letter);
        if (world->scenario.consumer_timeout > 0 && !world_expects(world, EVENT_EXPIRE, NULL))
            world_schedule(world, world->scenario.consumer_timeout, EVENT_EXPIRE, NULL, NULL);
    }
}

/* A quorum queue puts the message behind those returned before, and ahead of the fresh ones. */
static void put_back(struct world *world, struct letter *letter)
{
    const uint32_t limit = world->scenario.delivery_limit;
    letter->place = PLACE_READY;
    if (!world->scenario.classic)
        letter->rank = ++world->broker.last_rank;
    if (++letter->returns <= limit || limit == 0)
        return;
    /* returns.c has checked that the window could not help it. */
    world_trace(world, "the broker drops message %d", letter_number(world, letter));
    letter->place = PLACE_GONE;
    letter->doubtful = true;
}

/* A nack may also send its messages to the back of the queue. */
static void apply(struct world *world, struct ack ack)
{
    for (struct letter *at = world->letters; at < world->letters + world->letter_count; at++) {
        if (at->place != PLACE_UNACKED || at->tag > ack.tag ||
            (ack.kind == ACTION_ACK_ONE && at->tag != ack.tag))
            continue;
        at->place = PLACE_GONE;
        if (ack.kind != ACTION_NACK)
            continue;
        put_back(world, at);
        if (world_chance(world, 50))
            at->rank = FRESH + ++world->broker.last_rank;
    }
}

/* RabbitMQ allows 32, which these short runs would seldom reach. */
size_t broker_few_acks(const struct world *world)
{
    return world->scenario.classic ? SIZE_MAX : 1 + world->scenario.options.seed % 4;
}

/* Once few enough acks are under way, the channel frees all that it has kept back. */
static void apply_first(struct world *world, size_t count)
{
    struct broker *broker = &world->broker;
    for (size_t i = 0; i < count; i++)
        apply(world, broker->acks[i]);
    broker->ack_count -= count;
    memmove(broker->acks, broker->acks + count, broker->ack_count * sizeof(*broker->acks));
    broker->freed -= SMALLER(broker->freed, count);
    if (broker->freed < broker_few_acks(world))
        broker->freed = broker->ack_count;
    if (count > 0)
        broker->active->channel.applied_acks += count;
}

void broker_apply(struct world *world, bool all)
{
    struct broker *broker = &world->broker;
    const int64_t overdue = world->now - world->scenario.slowest;
    size_t done = 0;
    while (done < broker->ack_count &&
           (all || broker->acks[done].sent_at <= overdue || world_chance(world, 60)))
        done++;
    apply_first(world, done);
    if (broker->ack_count > 0 && !world_expects(world, EVENT_APPLY, NULL))
        world_schedule(world, world->scenario.slowest / 4, EVENT_APPLY, NULL, NULL);
}

void broker_ack(struct world *world, const struct process *process, const struct action *action)
{
    struct broker *broker = &world->broker;
    if (broker->active != process)
        return; /* The consumer has yet to notice. */
    broker->freed += broker->freed < broker_few_acks(world);
    broker->acks[broker->ack_count++] =
        (struct ack){.kind = action->kind, .tag = action->tag, .sent_at = world->now};
    if (!world->scenario.late_acks)
        broker_apply(world, true);
    else if (!world_expects(world, EVENT_APPLY, NULL))
        world_schedule(world, world->scenario.slowest / 4, EVENT_APPLY, NULL, NULL);
}

/* A standby cannot await the old consumer's requests, so those land now, or within its grace. A
 * process with no standby gets no such help: its window must await its own requests. */
void broker_release(struct world *world)
{
    for (size_t i = 0; world->scenario.standby && i < PROCESSES; i++)
        jobs_land(world, &world->processes[i], 100);
    world->broker.withholds = false;
    for (struct letter *letter; (letter = first_unacked(world)) != NULL;)
        put_back(world, letter);
}

/* The acks still on their way are lost. Returns whether the process was the active one. */
static bool disconnect(struct world *world, struct process *process)
{
    process->channel.connected = false;
    if (world->broker.active != process)
        return false;
    world->broker.active = NULL;
    world->broker.ack_count = world->broker.freed = 0;
    return true;
}

void broker_close(struct world *world, struct process *process)
{
    if (disconnect(world, process))
        broker_release(world);
}

/* A standby gets the messages no sooner than a lease after the last call that was answered. */
void broker_sever(struct world *world, struct process *process, enum loss loss, int64_t delay)
{
    if (!process->channel.connected)
        return;
    process->channel.loss = loss;
    world_schedule(world, delay, EVENT_LOST, process, NULL);
    if (!disconnect(world, process))
        return;
    const int64_t wait =
        world->scenario.standby ? world->broker.answered_at + LEASE - world->now : 0;
    world->broker.withholds = true;
    world_schedule(world, LARGER(wait, 0), EVENT_RELEASE, NULL, NULL);
}

void broker_expire(struct world *world)
{
    const struct letter *oldest = first_unacked(world);
    struct process *process = world->broker.active;
    if (oldest == NULL || process == NULL)
        return;
    const int64_t left = oldest->delivered_at + world->scenario.consumer_timeout - world->now;
    if (left > 0) {
        world_schedule(world, left, EVENT_EXPIRE, NULL, NULL);
        return;
    }
    check_timeout(world, process);
    broker_sever(world, process, LOSS_TIMEOUT, world_delay(world));
}

void broker_call(struct world *world, const struct process *process)
{
    struct broker *broker = &world->broker;
    for (size_t i = 0; broker->active == process && i < broker->freed; i++)
        broker->acks[i].precedes_call = true;
}

/* The leader answers a call only after it has applied the acks that had left the channel before. */
static void apply_before_call(struct world *world)
{
    const struct broker *broker = &world->broker;
    size_t count = 0;
    while (count < broker->ack_count && broker->acks[count].precedes_call)
        count++;
    apply_first(world, count);
}

/* A call that goes unanswered makes the process drop its link. */
void broker_answer(struct world *world, struct process *process)
{
    struct channel *channel = &process->channel;
    const bool faulty = world->scenario.bad_calls && world->now < world->scenario.calm_at;
    if (faulty && world_chance(world, 5))
        broker_sever(world, process, LOSS_CUT, 2 * SECOND);
    if (!channel->connected && (!faulty || world_chance(world, 50)))
        return;
    channel->heard = channel->connected && !(faulty && world_chance(world, 25));
    if (channel->heard && world->broker.active == process)
        apply_before_call(world);
    if (channel->heard) {
        world->broker.answered_at = world->now;
        channel->leased_until = channel->asked_at + LEASE;
    }
    world_schedule(world,
                   faulty && world_chance(world, 25) ? world_roll(world, 2000) * MILLISECOND
                                                     : world_delay(world) / 2,
                   EVENT_ANSWER, process, NULL);
}
