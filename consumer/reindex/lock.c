/* The lock on a rebuild is a quorum queue with a single active consumer, and a token in it. Whoever
 * has been delivered the token has the lock. It ends with that connection, or with its node. */
#include "common/loop.h"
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
    return (struct queue_settings){
        arena_format(&rebuild->arena, "bulkhop.reindex.%.200s", rebuild->options->index),
        .type = QUEUE_QUORUM,
        .ordered = true,
        .prefetch = 1,
        .use = USE_AS_FOUND,
        .kind = KIND_SINGLE_ACTIVE_QUORUM,
    };
}

static bool await_token(struct rebuild *rebuild, int64_t duration)
{
    const struct tap *lock = &rebuild->lock;
    const int64_t deadline = clock_now() + duration;
    while (!lock->delivered && !lock->lost && clock_now() < deadline)
        loop_turn(rebuild->loop, deadline - clock_now());
    return lock->delivered && !lock->lost;
}

/* If no token comes, the queue is new, or another has it. A second token does no harm. The queue
 * may also vanish at any step, as its last owner leaves. */
static enum attempt attempt(struct rebuild *rebuild, const struct queue_settings *queue,
                            struct error *error)
{
    struct link *link = &rebuild->publisher.link;
    tap_close(&rebuild->lock);
    if (!rebuild_connect(rebuild, error))
        return ATTEMPT_FAILED;
    if (!topology_declare(link, queue, error))
        return link->refusal == AMQP_RESOURCE_LOCKED ? ATTEMPT_LOST : ATTEMPT_FAILED;
    if (!tap_open(&rebuild->lock, rebuild->loop, rebuild->settings, queue, error))
        return ATTEMPT_FAILED;
    if (await_token(rebuild, TOKEN_TIME))
        return ATTEMPT_WON;
    const bool marked = live_mark(rebuild, queue->name, 0, NEVER, error) != NULL;
    return await_token(rebuild, PATIENCE) ? ATTEMPT_WON : marked ? ATTEMPT_LOST : ATTEMPT_FAILED;
}

bool lock_take(struct rebuild *rebuild, struct error *error)
{
    const struct queue_settings queue = describe(rebuild);
    const int64_t deadline = clock_now() + PATIENCE;
    enum attempt outcome;
    while ((outcome = attempt(rebuild, &queue, error)) != ATTEMPT_WON && clock_now() < deadline &&
           rebuild->publisher.link.amqp != NULL)
        loop_pause(rebuild->loop, PATIENCE / 10);
    if (outcome == ATTEMPT_WON)
        return true;
    tap_close(&rebuild->lock);
    if (outcome == ATTEMPT_LOST)
        error_set(error, "another process is already rebuilding %s; let it end, or stop it",
                  rebuild->options->index);
    return false;
}

/* The token comes back only through the leader, and only to the active consumer. */
static bool is_held(struct rebuild *rebuild)
{
    const int64_t timeout = rebuild->settings->broker.timeout;
    if (!rebuild->lock.subscribed || !await_token(rebuild, timeout))
        return false;
    tap_return(&rebuild->lock);
    return await_token(rebuild, timeout);
}

bool lock_confirm(struct rebuild *rebuild, struct error *error)
{
    return is_held(rebuild) || lock_take(rebuild, error) || FAIL_IN(error, "the lock was lost");
}

void lock_keep(struct rebuild *rebuild)
{
    struct tap *lock = &rebuild->lock;
    if (lock->subscribed && lock->delivered && clock_now() - lock->delivered_at >= HOLDING_TIME)
        tap_return(lock);
}

/* While a run is open its queue stays, so that `abort` need not publish a token into an alarm. */
void lock_release(struct rebuild *rebuild)
{
    struct error ignored;
    if (!run_state_is_open(rebuild->record.state) && is_held(rebuild) &&
        rebuild_connect(rebuild, &ignored))
        topology_delete(&rebuild->publisher.link, rebuild->lock.queue.name, &ignored);
    tap_close(&rebuild->lock);
}
