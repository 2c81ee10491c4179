#include "broker/topology/live_queue.h"

#include "broker/topology/shards.h"

static bool ensure_bindings(struct link *link, const struct queue_settings *queue, bool own,
                            struct error *error)
{
    const struct strings keys = topology_binding_keys(queue, own);
    if (!topology_ensure_exchange(link, queue->exchange, queue->exchange_type, amqp_empty_table,
                                  error))
        return false;
    for (size_t i = 0; i < keys.count; i++)
        if (!topology_bind(link, queue->name, queue->exchange, keys.items[i], error))
            return false;
    return true;
}

bool live_queue_prepare(struct link *link, const struct queue_settings *queue, bool declare,
                        struct queue_state *state, struct error *error)
{
    if (!topology_look(link, queue->name, state, error))
        return false;
    state->delivery_limit = (uint32_t)queue->delivery_limit;
    if (!state->exists && !shards_check(link, queue, error))
        return false;
    if (!link->settings->declare)
        return state->exists || !declare ||
               FAIL(error, "the queue %s does not exist, and broker.declare is false", queue->name);
    const struct declaration declaration = topology_declaration_of(queue);
    if (!topology_prepare(link, &declaration, declare, state, error))
        return false;
    if (!declare || queue->exchange == NULL)
        return true;
    return queue->shards > 1 ? shards_declare(link, queue, error)
                             : ensure_bindings(link, queue, state->own, error);
}
