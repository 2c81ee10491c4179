#include "broker/topology.h"

#include <stdlib.h>

#include "broker/fields.h"
#include "broker/shards.h"

/* A negative limit would mean none, but then a nack sends messages to the back of the queue. */
#define UNREACHABLE_LIMIT "1000000000"

/* A queue as bulkhop declares it. Users have such queues: a change here makes them foreign. */
struct design {
    const char *name;
    enum queue_type type;
    bool single_consumer;
    struct pairs extra;
    bool usual_limit; /* Only for recognising the queues of others. */
};

static const struct pair *find_pair(struct pairs pairs, const char *name)
{
    for (size_t i = 0; i < pairs.count; i++)
        if (strcmp(pairs.items[i].name, name) == 0)
            return &pairs.items[i];
    return NULL;
}

static void add_argument(amqp_table_t *table, const struct pair *pair)
{
    table->entries[table->num_entries++] = (amqp_table_entry_t){
        amqp_cstring_bytes(pair->name), fields_value(pair->type, text_of(pair->value))};
}

static bool declare_queue(struct link *link, const struct design *design, struct error *error)
{
    const bool quorum = design->type == QUEUE_QUORUM;
    const struct pair usual[] = {
        {"x-queue-type", quorum ? "quorum" : "classic", JSON_STRING},
        {"x-delivery-limit", quorum && !design->usual_limit ? UNREACHABLE_LIMIT : NULL,
         JSON_NUMBER},
        {"x-single-active-consumer", design->single_consumer ? "true" : NULL, JSON_BOOLEAN},
    };
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_table_t arguments = {
        0, memory_zeroed(COUNT_OF(usual) + design->extra.count, sizeof(amqp_table_entry_t))};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (usual[i].value != NULL && find_pair(design->extra, usual[i].name) == NULL)
            add_argument(&arguments, &usual[i]);
    for (size_t i = 0; i < design->extra.count; i++)
        add_argument(&arguments, &design->extra.items[i]);
    amqp_queue_declare(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(design->name), 0, 1, 0, 0,
                       arguments);
    free(arguments.entries);
    return link_call_succeeded(link, CHANNEL_SPARE, error);
}

bool topology_look(struct link *link, const char *name, struct queue_state *state,
                   struct error *error)
{
    *state = (struct queue_state){0};
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    const amqp_queue_declare_ok_t *answer = amqp_queue_declare(
        link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(name), 1, 0, 0, 0, amqp_empty_table);
    if (!link_call_succeeded(link, CHANNEL_SPARE, error))
        return link->refusal == AMQP_NOT_FOUND;
    *state = (struct queue_state){true, answer->message_count, answer->consumer_count, false, 0};
    return true;
}

/* AMQP cannot read a queue's arguments, but declaring it again fails unless they are the same. */
static bool recognise(struct link *link, struct design design, struct queue_state *state,
                      struct error *error)
{
    state->own = declare_queue(link, &design, error);
    if (state->own || link->refusal != AMQP_PRECONDITION_FAILED)
        return link->amqp != NULL;
    /* It may date from before queue.ordered was changed. Then only its limit is known. */
    design.single_consumer = !design.single_consumer;
    if (find_pair(design.extra, "x-delivery-limit") == NULL && declare_queue(link, &design, error))
        state->delivery_limit = 0;
    return link->amqp != NULL;
}

static uint32_t declared_limit(const struct design *design)
{
    const struct pair *given = find_pair(design->extra, "x-delivery-limit");
    int64_t limit;
    if (given == NULL || !text_to_integer(text_of(given->value), &limit) || limit < 0)
        return 0;
    return limit == 0 ? 1 : (uint32_t)SMALLER(limit, INT32_MAX);
}

static bool settle_queue(struct link *link, const struct design *design, bool declare,
                         struct queue_state *state, struct error *error)
{
    if (state->exists && !recognise(link, *design, state, error))
        return false;
    if (!state->exists && declare) {
        if (!declare_queue(link, design, error))
            return FAIL_IN(error, "cannot declare the queue %s", design->name);
        state->exists = state->own = true;
    }
    if (state->own)
        state->delivery_limit = declared_limit(design);
    return true;
}

bool topology_has_exchange(struct link *link, const char *name, bool *exists, struct error *error)
{
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_exchange_declare(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(name),
                          amqp_cstring_bytes("topic"), 1, 0, 0, 0, amqp_empty_table);
    *exists = link_call_succeeded(link, CHANNEL_SPARE, error);
    return *exists || link->refusal == AMQP_NOT_FOUND;
}

bool topology_ensure_exchange(struct link *link, const char *name, const char *type,
                              amqp_table_t arguments, struct error *error)
{
    bool exists;
    if (!topology_has_exchange(link, name, &exists, error) ||
        !link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    if (exists)
        return true;
    amqp_exchange_declare(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(name),
                          amqp_cstring_bytes(type), 0, 1, 0, 0, arguments);
    return link_call_succeeded(link, CHANNEL_SPARE, error) ||
           FAIL_IN(error, "cannot declare the exchange %s", name);
}

bool topology_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                   struct error *error)
{
    amqp_queue_bind(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(queue),
                    amqp_cstring_bytes(exchange), amqp_cstring_bytes(key), amqp_empty_table);
    return link_call_succeeded(link, CHANNEL_SPARE, error) ||
           FAIL_IN(error, "cannot bind %s to %s", queue, exchange);
}

bool topology_unbind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error)
{
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_queue_unbind(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(queue),
                      amqp_cstring_bytes(exchange), amqp_cstring_bytes(key), amqp_empty_table);
    return link_call_succeeded(link, CHANNEL_SPARE, error) ||
           FAIL_IN(error, "cannot unbind %s from %s", queue, exchange);
}

/* Someone else's queue has the bindings that they chose, and is not widened unasked. */
struct strings topology_binding_keys(const struct queue_settings *queue, bool own)
{
    static const char *everything[] = {"#"};
    return queue->bindings.count == 0 && own ? (struct strings){everything, 1} : queue->bindings;
}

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

static struct design design_of(const struct queue_settings *queue)
{
    return (struct design){queue->name, queue->type, queue->ordered, queue->arguments, false};
}

bool topology_declare(struct link *link, const struct queue_settings *queue, struct error *error)
{
    const struct design design = design_of(queue);
    return declare_queue(link, &design, error) ||
           FAIL_IN(error, "cannot declare the queue %s", queue->name);
}

bool topology_queue(struct link *link, const struct queue_settings *queue, bool declare,
                    struct queue_state *state, struct error *error)
{
    const struct design design = design_of(queue);
    if (!topology_look(link, queue->name, state, error))
        return false;
    state->delivery_limit = (uint32_t)queue->delivery_limit;
    if (!state->exists && !shards_check(link, queue, error))
        return false;
    if (!link->settings->declare)
        return state->exists || !declare ||
               FAIL(error, "the queue %s does not exist, and broker.declare is false", queue->name);
    if (!settle_queue(link, &design, declare, state, error))
        return false;
    if (!declare || queue->exchange == NULL)
        return true;
    return queue->shards > 1 ? shards_declare(link, queue, error)
                             : ensure_bindings(link, queue, state->own, error);
}

bool topology_hands_over(struct link *link, const struct queue_settings *queue, bool *hands_over,
                         struct error *error)
{
    struct design design = {queue->name, QUEUE_QUORUM, true, queue->arguments, false};
    *hands_over = declare_queue(link, &design, error);
    design.usual_limit = true;
    *hands_over = *hands_over || (link->amqp != NULL && declare_queue(link, &design, error));
    return link->amqp != NULL;
}

bool topology_lock(struct link *link, const char *name, struct error *error)
{
    amqp_table_entry_t type = {amqp_cstring_bytes("x-queue-type"),
                               fields_value(JSON_STRING, TEXT("classic"))};
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_queue_declare(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(name), 0, 0, 1, 0,
                       (amqp_table_t){1, &type});
    return link_call_succeeded(link, CHANNEL_SPARE, error);
}

bool topology_delete(struct link *link, const char *name, struct error *error)
{
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_queue_delete(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(name), 0, 0);
    return link_call_succeeded(link, CHANNEL_SPARE, error) ||
           FAIL_IN(error, "cannot delete the queue %s", name);
}

bool topology_dead_queue(struct link *link, const struct queue_settings *queue, bool declare,
                         struct queue_state *state, struct error *error)
{
    const struct design design = {.name = queue->dead_queue, .type = queue->type};
    const bool ready_made = queue->failure.dead_queue != NULL ||
                            queue->failure.dead_exchange != NULL || !link->settings->declare;
    if (!topology_look(link, queue->dead_queue, state, error))
        return false;
    state->delivery_limit = (uint32_t)queue->delivery_limit;
    if (!ready_made)
        return settle_queue(link, &design, declare, state, error);
    return state->exists || !declare || queue->failure.dead_exchange != NULL ||
           FAIL(error, "the dead-letter queue %s does not exist", queue->dead_queue);
}
