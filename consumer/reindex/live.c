#include "reindex/live.h"

#include <inttypes.h>
#include <string.h>

#include "broker/topology/live_queue.h"
#include "broker/topology/rebuilding.h"
#include "common/os/loop.h"
#include "settings/writes.h"

/* Leaves room for ".catchup.", a run's id and ".dead". */
#define MAX_LIVE_NAME 220
/* By then a message that was routed by an old binding has reached its queue. */
#define ROUTING_TIME (100 * MILLISECOND)

static bool is_first_of_group(const struct queue_settings *queue)
{
    return queue->first_shard == NULL || queue->first_shard == queue;
}

/* This declares the queue as `run` would, so that the two get the same messages. */
static bool find_keys(struct rebuild *rebuild, const struct queue_settings *queue,
                      struct strings *keys, struct error *error)
{
    struct queue_state state = {0};
    if (queue->exchange != NULL &&
        (!rebuild_connect(rebuild, error) ||
         !live_queue_prepare(&rebuild->publisher.link, queue, true, &state, error)))
        return false;
    *keys = topology_binding_keys(queue, state.own || queue->shards > 1);
    return keys->count > 0 ||
           FAIL(error,
                "the changes that reach the queue %s meanwhile would be missed, as AMQP "
                "cannot list its bindings; set queue.exchange and queue.bindings, or give "
                "--no-live if "
                "nothing is live",
                queue->group);
}

bool live_find(struct rebuild *rebuild, struct strings *names, struct error *error)
{
    const struct settings *settings = rebuild->settings;
    *names =
        (struct strings){arena_alloc(&rebuild->arena, settings->queue_count, sizeof(char *)), 0};
    if (!settings->broker.declare)
        return FAIL(error, "catch-up queues have to be declared, but broker.declare is false");
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_settings *queue = &settings->queues[i];
        struct strings keys;
        /* Such a background queue is fed by hand, with copies of what the rebuild reads anyway. */
        if (!is_first_of_group(queue) ||
            (queue->lane == LANE_BACKGROUND && queue->exchange == NULL) ||
            !writes_may_reach(queue, &settings->sink, rebuild->options->index))
            continue;
        if (strlen(queue->group) > MAX_LIVE_NAME)
            return FAIL(error, "the name of a live queue may have at most %d bytes", MAX_LIVE_NAME);
        if (!find_keys(rebuild, queue, &keys, error))
            return false;
        names->items[names->count++] = queue->group;
    }
    return names->count > 0 ||
           FAIL(error,
                "the settings name no live queue for %s, so changes meanwhile would be "
                "missed; give the queues and bindings that 'run' has, or --no-live if nothing is "
                "live",
                rebuild->options->index);
}

bool live_includes(const struct rebuild *rebuild, const struct queue_settings *queue)
{
    for (size_t i = 0; i < rebuild->record.live.count; i++)
        if (strcmp(rebuild->record.live.items[i], queue->group) == 0)
            return true;
    return false;
}

const char *live_catchup_name(struct rebuild *rebuild, const char *name)
{
    return arena_format(&rebuild->arena, "%s.catchup.%s", name, rebuild->record.id);
}

const struct queue_settings *live_settings(const struct rebuild *rebuild, const char *name,
                                           struct error *error)
{
    for (size_t i = 0; i < rebuild->settings->queue_count; i++)
        if (strcmp(rebuild->settings->queues[i].group, name) == 0)
            return &rebuild->settings->queues[i];
    error_set(error, "the settings lack the live queue %s; give those that 'begin' had", name);
    return NULL;
}

struct queue_settings live_describe_copy(struct rebuild *rebuild, const struct queue_settings *live)
{
    struct queue_settings copy =
        rebuild_make_queue(rebuild, live, live_catchup_name(rebuild, live->group));
    copy.kind = copy.type == QUEUE_QUORUM ? KIND_SINGLE_ACTIVE_QUORUM : KIND_CLASSIC;
    return copy;
}

static bool copy_queue(struct rebuild *rebuild, const struct queue_settings *live,
                       struct pairs arguments, struct error *error)
{
    struct link *link = &rebuild->publisher.link;
    struct queue_settings copy = live_describe_copy(rebuild, live);
    struct strings keys;
    copy.arguments = arguments;
    if (!find_keys(rebuild, live, &keys, error) || !topology_declare(link, &copy, error) ||
        !rebuilding_announce(link, live->group, copy.name, error))
        return false;
    for (size_t i = 0; i < keys.count; i++)
        if (!topology_bind(link, copy.name, live->exchange, keys.items[i], error))
            return false;
    return true;
}

bool live_copy(struct rebuild *rebuild, struct pairs arguments, struct error *error)
{
    for (size_t i = 0; i < rebuild->record.live.count; i++) {
        const struct queue_settings *live =
            live_settings(rebuild, rebuild->record.live.items[i], error);
        if (live == NULL || !copy_queue(rebuild, live, arguments, error))
            return false;
    }
    return true;
}

bool live_look_at_copy(struct rebuild *rebuild, const char *name, struct queue_state *state,
                       struct error *error)
{
    return rebuild_look_at_queue(rebuild, name, state, error) &&
           (state->exists ||
            FAIL(error, "the catch-up queue %s is gone, with the changes in it; " ABORT_ADVICE,
                 name));
}

bool live_has_copies(struct rebuild *rebuild, bool *all, struct error *error)
{
    struct queue_state copy = {.exists = true};
    for (size_t i = 0; copy.exists && i < rebuild->record.live.count; i++)
        if (!rebuild_look_at_queue(
                rebuild, live_catchup_name(rebuild, rebuild->record.live.items[i]), &copy, error))
            return false;
    *all = copy.exists;
    return true;
}

bool live_count(struct rebuild *rebuild, int64_t *waiting, int64_t *parked, struct error *error)
{
    *waiting = *parked = 0;
    for (size_t i = 0; i < rebuild->record.live.count; i++) {
        const char *name = live_catchup_name(rebuild, rebuild->record.live.items[i]);
        struct queue_state copy, dead;
        if (!live_look_at_copy(rebuild, name, &copy, error) ||
            (!copy.counted && !rebuild_count_queue(rebuild, name, &copy, error)) ||
            !rebuild_count_queue(rebuild, arena_format(&rebuild->arena, "%s.dead", name), &dead,
                                 error))
            return false;
        *waiting += copy.ready;
        *parked += dead.ready;
    }
    return true;
}

bool live_send_marker(struct rebuild *rebuild, const char *queue, const char *marker,
                      uint8_t priority, int64_t deadline, struct error *error)
{
    struct publisher *publisher = &rebuild->publisher;
    if (!rebuild_connect(rebuild, error))
        return false;
    struct buffer header = {0};
    attribute_append(&header, (struct attribute){ATTRIBUTE_HEADER, TEXT(MARKER_HEADER), JSON_STRING,
                                                 text_of(marker)});
    publisher->deadline = SMALLER(deadline, clock_now() + rebuild->settings->broker.timeout);
    publisher_begin_group(publisher);
    const bool good = publisher_send(publisher,
                                     &(struct outgoing){"", text_of(queue), TEXT("{}"),
                                                        .attributes = buffer_text(&header),
                                                        .priority = &priority},
                                     error) &&
                      publisher_confirm(publisher, error);
    buffer_free(&header);
    if (good)
        return true;
    link_drop(&publisher->link); /* An alarm would block its farewell too. */
    publisher_close(publisher);
    return FAIL_IN(error, "cannot publish a marker to %s", queue);
}

const char *live_mark(struct rebuild *rebuild, const char *queue, uint8_t priority,
                      int64_t deadline, struct error *error)
{
    const char *marker = arena_format(&rebuild->arena, "%s/%" PRId64, rebuild->name, clock_wall());
    return live_send_marker(rebuild, queue, marker, priority, deadline, error) ? marker : NULL;
}

/* No one marker is last everywhere. RabbitMQ 4.3 serves priorities strictly, and takes none to mean
 * 4; 4.0 serves a high and a normal line in turns. So one goes at the end of each extreme. */
bool live_mark_end(struct rebuild *rebuild, const char *queue, int64_t deadline,
                   const char *markers[2], struct error *error)
{
    return (markers[0] = live_mark(rebuild, queue, UINT8_MAX, deadline, error)) != NULL &&
           (markers[1] = live_mark(rebuild, queue, 0, deadline, error)) != NULL;
}

/* The broker can nack a message that meets a quorum queue as it is deleted, to the application's
 * own publisher. So the flow stops first, and a confirmed marker shows that the rest has arrived.
 * This is a courtesy, and may fail. */
static void quieten(struct rebuild *rebuild, const char *live_name, const char *copy)
{
    struct error error;
    struct queue_state state;
    const struct queue_settings *live = live_settings(rebuild, live_name, &error);
    if (live == NULL || live->exchange == NULL || !live_look_at_copy(rebuild, copy, &state, &error))
        return;
    const struct strings keys = topology_binding_keys(live, true);
    for (size_t i = 0; i < keys.count; i++)
        if (!topology_unbind(&rebuild->publisher.link, copy, live->exchange, keys.items[i], &error))
            return;
    loop_pause(rebuild->loop, ROUTING_TIME);
    live_mark(rebuild, copy, 0, NEVER, &error);
}

static bool delete_copy(struct rebuild *rebuild, const char *live, bool keep_parked,
                        struct error *error)
{
    struct link *link = &rebuild->publisher.link;
    const char *name = live_catchup_name(rebuild, live);
    const char *dead_name = arena_format(&rebuild->arena, "%s.dead", name);
    struct queue_state dead = {0};
    quieten(rebuild, live, name);
    if (!rebuild_connect(rebuild, error) ||
        (keep_parked && !rebuild_count_queue(rebuild, dead_name, &dead, error)) ||
        !topology_delete(link, name, error) || !rebuilding_withdraw(link, live, error))
        return false;
    if (dead.ready == 0 && dead.consumers == 0)
        return topology_delete(link, dead_name, error);
    LOG(&rebuild->log, LOG_WARN, "the changes that the new index refused are kept",
        FIELD_STRING("queue", dead_name), FIELD_NUMBER("messages", dead.ready));
    return true;
}

bool live_stop_copying(struct rebuild *rebuild, bool keep_parked, struct error *error)
{
    for (size_t i = 0; i < rebuild->record.live.count; i++)
        if (!delete_copy(rebuild, rebuild->record.live.items[i], keep_parked, error))
            return false;
    return true;
}
