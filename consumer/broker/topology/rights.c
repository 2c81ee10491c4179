/* Finding out what the broker allows. */
#include "broker/topology/topology.h"

#include "broker/amqp/fields.h"

static bool is_allowed(struct link *link, amqp_method_number_t method, void *arguments,
                       struct error *error)
{
    const bool succeeded = link_call(link, CHANNEL_SPARE, method, arguments, error);
    if (succeeded)
        link_close_channel(link, CHANNEL_SPARE);
    return succeeded || (link->amqp != NULL && link->refusal != AMQP_ACCESS_REFUSED);
}

/* The broker checks rights before arguments. So a call with an absurd argument does nothing, and
 * the kind of its refusal tells whether the call was allowed. */
static bool allows_absurd(struct link *link, amqp_method_number_t method, void *arguments,
                          struct error *error)
{
    return !link->product.checks_arguments || is_allowed(link, method, arguments, error);
}

bool rights_may_consume(struct link *link, const char *queue, struct error *error)
{
    amqp_table_entry_t absurd = fields_entry("x-priority", JSON_STRING, "none");
    amqp_basic_consume_t consume = {.queue = amqp_cstring_bytes(queue),
                                    .arguments = table_of(&absurd, 1)};
    return allows_absurd(link, AMQP_BASIC_CONSUME_METHOD, &consume, error);
}

bool rights_may_declare_queue(struct link *link, const char *queue, struct error *error)
{
    amqp_table_entry_t absurd = fields_entry("x-max-length", JSON_STRING, "none");
    amqp_queue_declare_t declare = {
        .queue = amqp_cstring_bytes(queue), .durable = true, .arguments = table_of(&absurd, 1)};
    return allows_absurd(link, AMQP_QUEUE_DECLARE_METHOD, &declare, error);
}

bool rights_may_declare_exchange(struct link *link, const char *exchange, struct error *error)
{
    amqp_table_entry_t absurd = fields_entry("alternate-exchange", JSON_BOOLEAN, "true");
    amqp_exchange_declare_t declare = {.exchange = amqp_cstring_bytes(exchange),
                                       .type = amqp_cstring_bytes("topic"),
                                       .durable = true,
                                       .arguments = table_of(&absurd, 1)};
    return allows_absurd(link, AMQP_EXCHANGE_DECLARE_METHOD, &declare, error);
}

/* Unbinding takes the same rights as binding, and no binding has this argument. */
bool rights_may_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error)
{
    amqp_table_entry_t absurd = fields_entry("bulkhop-no-such-binding", JSON_STRING, "none");
    amqp_queue_unbind_t unbind = {.queue = amqp_cstring_bytes(queue),
                                  .exchange = amqp_cstring_bytes(exchange),
                                  .routing_key = amqp_cstring_bytes(key),
                                  .arguments = table_of(&absurd, 1)};
    return allows_absurd(link, AMQP_QUEUE_UNBIND_METHOD, &unbind, error);
}

/* The transaction is rolled back, so the message goes nowhere. A publish has no reply of its own:
 * the rollback meets the refusal. */
bool rights_may_publish(struct link *link, const char *exchange, const char *key,
                        struct error *error)
{
    if (!link_call(link, CHANNEL_SPARE, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0}, error))
        return false;
    const int status = amqp_basic_publish(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(exchange),
                                          amqp_cstring_bytes(key), 0, 0, NULL, amqp_empty_bytes);
    return link_check_status(link, status, error) &&
           is_allowed(link, AMQP_TX_ROLLBACK_METHOD, &(amqp_tx_rollback_t){0}, error);
}
