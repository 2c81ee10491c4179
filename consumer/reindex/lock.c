/* The lock on a rebuild is a quorum queue with a single active consumer, and a token in it. Whoever
 * has been delivered the token has the lock. It ends with that connection, or with its node. */
#include "common/os/loop.h"
#include "reindex/live.h"

/* The broker needs a moment to notice that the last owner was killed. */
#define PATIENCE (2 * SECOND)
#define TOKEN_TIME (100 * MILLISECOND)
/* The token is passed back this often, or it would meet the consumer timeout. */
#define HOLDING_TIME (10 * SECOND)

enum attempt {
    ATTEMPT_WON,
    ATTEMPT_LOST, /* To another process. */
    ATTEMPT_FAILED,
};

/* 0.1.0 locks with an exclusive queue of this name, so the two keep each other out. */
static struct queue_settings describe(struct rebuild *rebuild)
{
    const struct settings *settings = rebuild->settings;
    const struct queue_settings *model =
        settings->queue_count > 0 ? settings->queues : &settings->defaults;
    const bool classic =
        model->type == QUEUE_CLASSIC && rebuild->publisher.link.product.may_forbid_quorum;
    return (struct queue_settings){
        arena_format(&rebuild->arena, "bulkhop.reindex.%.200s", rebuild->options->index),
        .type = classic ? QUEUE_CLASSIC : QUEUE_QUORUM,
        .ordered = true,
        .prefetch = 1,
        .use = USE_AS_FOUND,
        .kind = classic ? KIND_CLASSIC : KIND_SINGLE_ACTIVE_QUORUM,
    };
}

static bool await_token(struct rebuild *rebuild, int64_t duration)
{
    const struct passive_consumer *lock = &rebuild->lock;
    const int64_t deadline = clock_now() + duration;
    while (!lock->delivered && !lock->lost && clock_now() < deadline)
        loop_turn(rebuild->loop, deadline - clock_now());
    return lock->delivered && !lock->lost;
}

/* A second token does no harm. An alarm keeps any out, just when `abort` or `rollback` may be
 * needed: then it is enough to have found no consumer, and the record settles a tie. */
static enum attempt get_token(struct rebuild *rebuild, const struct queue_state *before,
                              struct error *error)
{
    if ((before->ready > 0 || before->consumers > 0) && await_token(rebuild, TOKEN_TIME))
        return ATTEMPT_WON;
    const bool marked =
        live_mark(rebuild, rebuild->lock.queue.name, 0, clock_now() + PATIENCE, error) != NULL;
    if (await_token(rebuild, marked ? PATIENCE : 0))
        return ATTEMPT_WON;
    if (marked || before->consumers > 0)
        return ATTEMPT_LOST;
    rebuild->lock_lacks_token = passive_consumer_confirm(&rebuild->lock, rebuild->loop);
    return rebuild->lock_lacks_token ? ATTEMPT_WON : ATTEMPT_FAILED;
}

/* The queue may vanish at any step, as its last owner leaves. */
static enum attempt attempt(struct rebuild *rebuild, struct error *error)
{
    struct link *link = &rebuild->publisher.link;
    struct queue_state before;
    passive_consumer_close(&rebuild->lock);
    rebuild->lock_lacks_token = false;
    if (!rebuild_connect(rebuild, error))
        return ATTEMPT_FAILED;
    const struct queue_settings queue = describe(rebuild);
    if (!topology_declare(link, &queue, error) && link->refusal != AMQP_PRECONDITION_FAILED)
        return link->refusal == AMQP_RESOURCE_LOCKED ? ATTEMPT_LOST : ATTEMPT_FAILED;
    return topology_look(link, queue.name, &before, error) &&
                   passive_consumer_open(&rebuild->lock, rebuild->loop, rebuild->settings, &queue,
                                         error)
               ? get_token(rebuild, &before, error)
               : ATTEMPT_FAILED;
}

bool lock_take(struct rebuild *rebuild, struct error *error)
{
    const int64_t deadline = clock_now() + PATIENCE;
    enum attempt outcome;
    while ((outcome = attempt(rebuild, error)) != ATTEMPT_WON && clock_now() < deadline &&
           rebuild->publisher.link.amqp != NULL)
        loop_pause(rebuild->loop, PATIENCE / 10);
    if (outcome == ATTEMPT_WON)
        return true;
    passive_consumer_close(&rebuild->lock);
    if (outcome == ATTEMPT_LOST)
        error_set(error,
                  "another process is already rebuilding or verifying %s; let it end, or stop it",
                  rebuild->options->index);
    return false;
}

/* The token comes back only through the leader, and only to the active consumer. */
static bool is_held(struct rebuild *rebuild)
{
    const int64_t timeout = rebuild->settings->broker.timeout;
    if (rebuild->lock.subscribed && rebuild->lock_lacks_token)
        return passive_consumer_confirm(&rebuild->lock, rebuild->loop);
    if (!rebuild->lock.subscribed || !await_token(rebuild, timeout))
        return false;
    passive_consumer_return(&rebuild->lock);
    return await_token(rebuild, timeout);
}

bool lock_confirm(struct rebuild *rebuild, struct error *error)
{
    return is_held(rebuild) || lock_take(rebuild, error) || FAIL_IN(error, "the lock was lost");
}

bool lock_is_lost(const struct rebuild *rebuild)
{
    return rebuild->owner != NULL && rebuild_has_broker(rebuild) && !rebuild->lock.subscribed;
}

void lock_keep(struct rebuild *rebuild)
{
    struct passive_consumer *lock = &rebuild->lock;
    if (lock->subscribed && lock->delivered && clock_now() - lock->delivered_at >= HOLDING_TIME)
        passive_consumer_return(lock);
}

void lock_release(struct rebuild *rebuild)
{
    struct error ignored;
    if (is_held(rebuild) && rebuild_connect(rebuild, &ignored))
        topology_delete(&rebuild->publisher.link, rebuild->lock.queue.name, &ignored);
    passive_consumer_close(&rebuild->lock);
}
