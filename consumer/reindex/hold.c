#include "reindex/hold.h"

#include <stdlib.h>

#include "broker/topology/live_queue.h"
#include "common/os/descriptors.h"
#include "reindex/live.h"

/* Above that of any replica. */
#define HOLD_PRIORITY 1000

bool hold_find_obstacle(struct rebuild *rebuild, struct error *obstacle, struct error *error)
{
    const struct settings *settings = rebuild->settings;
    struct link *link = &rebuild->publisher.link;
    obstacle->text[0] = '\0';
    for (size_t i = 0; obstacle->text[0] == '\0' && i < settings->queue_count; i++) {
        const struct queue_settings *queue = &settings->queues[i];
        struct queue_state state;
        if (!live_includes(rebuild, queue))
            continue;
        if (!rebuild_connect(rebuild, error) ||
            !live_queue_prepare(link, queue, false, &state, error))
            return false;
        if (!link->product.hands_over)
            error_set(obstacle,
                      "%s cannot hand over a queue by priority. That takes RabbitMQ 4; or stop "
                      "whatever publishes, drain %s, and give --no-live",
                      link->product.shown, queue->name);
        else if (state.kind != KIND_SINGLE_ACTIVE_QUORUM)
            error_set(obstacle,
                      "%s must be a quorum queue with a single active consumer, and any other "
                      "arguments that it has must be in queue.arguments; or stop whatever "
                      "publishes, drain it, and give --no-live",
                      queue->name);
    }
    return true;
}

bool hold_choose(struct rebuild *rebuild, enum hold_kind *kind, struct error *error)
{
    struct error obstacle;
    if (!hold_find_obstacle(rebuild, &obstacle, error))
        return false;
    *kind = obstacle.text[0] != '\0'         ? HOLD_BY_BLOCK
            : rebuild->record.live.count > 0 ? HOLD_BY_PRIORITY
                                             : HOLD_NOTHING;
    return *kind != HOLD_BY_BLOCK || rebuild->engine->can_block_writes ||
           FAIL(error, "the consumers cannot be held for the swap: %s has no write block, and %s",
                rebuild->engine->choice.title, obstacle.text);
}

static bool check_consumers(const struct hold *hold, struct error *error)
{
    for (size_t i = 0; i < hold->count; i++)
        if (hold->consumers[i].lost)
            return FAIL(error, "the hold on %s broke: %s", hold->consumers[i].queue.name,
                        hold->consumers[i].fault.text);
    return true;
}

bool hold_is_intact(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    for (size_t i = 0;
         i < hold->count && passive_consumer_confirm(&hold->consumers[i], rebuild->loop); i++)
        continue;
    return check_consumers(hold, error);
}

bool hold_renew_lease(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    const int64_t now = clock_now();
    if (now < hold->confirmed_at + LEASE / 4)
        return check_consumers(hold, error);
    if (!hold_is_intact(rebuild, hold, error))
        return false;
    hold->confirmed_at = now;
    return true;
}

bool hold_has_lease(void *context)
{
    const struct hold *hold = context;
    struct error ignored;
    return hold->count == 0 ||
           (clock_now() < hold->confirmed_at + LEASE && check_consumers(hold, &ignored));
}

/* A delivery proves that the queue is ours, and the marker makes sure that there is one. The
 * prefetch is the consumer's own: a smaller one after a larger would reorder what comes back. */
static bool claim_queues(struct rebuild *rebuild, struct hold *hold, int64_t deadline,
                         struct error *error)
{
    const struct settings *settings = rebuild->settings;
    descriptors_reserve(64 + 3 * settings->queue_count);
    hold->consumers = memory_zeroed(settings->queue_count, sizeof(*hold->consumers));
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct queue_settings queue = settings->queues[i];
        queue.priority = HOLD_PRIORITY;
        queue.use = USE_AS_FOUND;
        queue.kind = KIND_SINGLE_ACTIVE_QUORUM;
        if (!live_includes(rebuild, &queue))
            continue;
        struct passive_consumer *consumer = &hold->consumers[hold->count++];
        if (!passive_consumer_open(consumer, rebuild->loop, settings, &queue, error) ||
            (consumer->marker = live_mark(rebuild, queue.name, 0, deadline, error)) == NULL)
            return false;
    }
    return true;
}

static bool await_queues(struct rebuild *rebuild, const struct hold *hold, int64_t deadline,
                         struct error *error)
{
    for (const struct passive_consumer *consumer = hold->consumers;
         consumer < hold->consumers + hold->count; consumer++) {
        while (!consumer->delivered) {
            if (clock_now() >= deadline)
                return FAIL(error, "the consumer of %s did not finish its batch in time",
                            consumer->queue.name);
            if (!rebuild_turn(rebuild, SECOND / 10, error) || !check_consumers(hold, error))
                return false;
        }
    }
    return true;
}

bool hold_take(struct rebuild *rebuild, struct hold *hold, int64_t deadline, struct error *error)
{
    struct catalog *catalog = &rebuild->catalog;
    if (hold->kind == HOLD_BY_PRIORITY)
        return claim_queues(rebuild, hold, deadline, error) &&
               await_queues(rebuild, hold, deadline, error);
    return hold->kind == HOLD_NOTHING || rebuild->record.blocked[0] == '\0' ||
           catalog->calls->block(catalog, rebuild->record.blocked, true, error) == CHANGE_ACCEPTED;
}

void hold_release_queues(struct hold *hold)
{
    while (hold->count > 0)
        passive_consumer_close(&hold->consumers[--hold->count]);
    free(hold->consumers);
    hold->consumers = NULL;
}

bool hold_release(struct rebuild *rebuild, struct hold *hold, struct error *error)
{
    struct catalog *catalog = &rebuild->catalog;
    hold_release_queues(hold);
    if (rebuild->record.blocked[0] == '\0')
        return true;
    /* The block may by now be a successor's. */
    if (!owner_is_named(rebuild, error) ||
        catalog->calls->block(catalog, rebuild->record.blocked, false, error) != CHANGE_ACCEPTED)
        return FAIL_IN(error, "%s still has its write block; run this again, or 'abort'",
                       rebuild->record.blocked);
    rebuild->record.blocked = "";
    return true;
}
