/* The lock is a quorum queue with a single active consumer, and a token in it. Whoever has been
 * delivered the token has the lock. The lock ends with that connection, or with its node. */
#include "live/lock.h"

#include "common/os/loop.h"
#include "live/live.h"
#include "live/markers.h"

/* The broker needs a moment to notice that the last owner was killed. */
#define PATIENCE (2 * SECOND)
#define TOKEN_TIME (100 * MILLISECOND)
/* The token is passed back this often, or it would meet the consumer timeout. */
#define KEEPING_TIME (10 * SECOND)

enum attempt {
    ATTEMPT_WON,
    ATTEMPT_LOST, /* To another process. */
    ATTEMPT_FAILED,
};

/* RabbitMQ 4.3 would keep the lock for a minute after its owner's node is lost. */
static struct pairs ask_for_prompt_release(struct runtime *runtime)
{
    struct pair *timeout = arena_alloc(&runtime->arena, 1, sizeof(*timeout));
    *timeout = (struct pair){
        .name = "x-consumer-disconnected-timeout", .value = "100", .type = JSON_NUMBER};
    return (struct pairs){.items = timeout, .count = 1};
}

static struct declaration describe(struct runtime *runtime)
{
    const struct settings *settings = runtime->settings;
    const struct queue_settings *model = settings_queue_at(settings, 0);
    const struct product *product = &runtime->publisher.link.product;
    const bool classic = model->type == QUEUE_CLASSIC && product->may_forbid_quorum;
    return (struct declaration){
        .name = arena_format(&runtime->arena, "bulkhop.reindex.%.200s", runtime->index),
        .type = classic ? QUEUE_CLASSIC : QUEUE_QUORUM,
        .single_consumer = true,
        .extra = product->awaits_lost_nodes ? ask_for_prompt_release(runtime) : (struct pairs){0},
    };
}

static bool await_token(const struct lock *lock, int64_t duration)
{
    const struct passive_consumer *consumer = &lock->consumer;
    const int64_t deadline = clock_now() + duration;
    while (!consumer->delivered && !consumer->lost && clock_now() < deadline)
        loop_turn(lock->runtime->loop, deadline - clock_now());
    return consumer->delivered && !consumer->lost;
}

/* A second token does no harm. A broker alarm keeps any token out, just when `abort` or `rollback`
 * may be needed. Then it is enough to have found no consumer, and the record breaks a tie. */
static enum attempt get_token(struct lock *lock, const struct queue_state *before,
                              struct error *error)
{
    if ((before->ready > 0 || before->consumers > 0) && await_token(lock, TOKEN_TIME))
        return ATTEMPT_WON;
    const bool marked = markers_send_new(lock->runtime, lock->consumer.queue, MARKER_LOW,
                                         clock_now() + PATIENCE, error) != NULL;
    if (await_token(lock, marked ? PATIENCE : 0))
        return ATTEMPT_WON;
    if (marked || before->consumers > 0)
        return ATTEMPT_LOST;
    lock->lacks_token = passive_consumer_confirm(&lock->consumer);
    return lock->lacks_token ? ATTEMPT_WON : ATTEMPT_FAILED;
}

/* The queue may vanish at any step, as its last owner leaves. */
static enum attempt attempt(struct lock *lock, struct error *error)
{
    struct link *link = &lock->runtime->publisher.link;
    struct queue_state before;
    passive_consumer_close(&lock->consumer);
    lock->lacks_token = false;
    if (!runtime_connect(lock->runtime, error))
        return ATTEMPT_FAILED;
    const struct declaration queue = describe(lock->runtime);
    const struct subscription_terms terms = {
        .queue = queue.name, .prefetch = 1, .kind = live_kind_of(queue.type)};
    if (!topology_declare_queue(link, &queue, error) && link->refusal != AMQP_PRECONDITION_FAILED)
        return ATTEMPT_FAILED;
    if (!topology_look(link, queue.name, &before, error) ||
        !passive_consumer_open(&lock->consumer, lock->runtime, &terms, error))
        return ATTEMPT_FAILED;
    return get_token(lock, &before, error);
}

static void pass_token_back(evutil_socket_t fd, short what, void *context)
{
    struct passive_consumer *consumer = context;
    (void)fd, (void)what;
    if (consumer->subscribed && consumer->delivered &&
        clock_now() - consumer->delivered_at >= KEEPING_TIME)
        passive_consumer_return(consumer);
}

bool lock_take(struct lock *lock, struct error *error)
{
    struct runtime *runtime = lock->runtime;
    const int64_t deadline = clock_now() + PATIENCE;
    enum attempt outcome;
    if (!runtime_has_broker(runtime))
        return true;
    while ((outcome = attempt(lock, error)) != ATTEMPT_WON && clock_now() < deadline &&
           runtime->publisher.link.amqp != NULL)
        loop_pause(runtime->loop, PATIENCE / 10);
    if (outcome != ATTEMPT_WON)
        passive_consumer_close(&lock->consumer);
    else if (lock->keeper == NULL)
        lock->keeper = runtime_repeat(runtime, pass_token_back, &lock->consumer);
    if (outcome == ATTEMPT_LOST)
        error_set(error,
                  "another process is already rebuilding or verifying %s; let it end, or stop it",
                  runtime->index);
    return outcome == ATTEMPT_WON;
}

/* The token comes back only through the leader, and only to the active consumer. */
static bool is_ours(struct lock *lock)
{
    const int64_t timeout = lock->runtime->settings->broker.timeout;
    if (lock->consumer.subscribed && lock->lacks_token)
        return passive_consumer_confirm(&lock->consumer);
    if (!lock->consumer.subscribed || !await_token(lock, timeout))
        return false;
    passive_consumer_return(&lock->consumer);
    return await_token(lock, timeout);
}

bool lock_confirm(struct lock *lock, struct error *error)
{
    return is_ours(lock) || lock_take(lock, error) || FAIL_IN(error, "the lock was lost");
}

bool lock_is_lost(const struct lock *lock)
{
    return lock->keeper != NULL && !lock->consumer.subscribed;
}

void lock_release(struct lock *lock)
{
    struct error ignored;
    if (is_ours(lock) && runtime_connect(lock->runtime, &ignored))
        topology_delete(&lock->runtime->publisher.link, lock->consumer.queue, &ignored);
    passive_consumer_close(&lock->consumer);
    if (lock->keeper != NULL)
        event_free(lock->keeper);
}
