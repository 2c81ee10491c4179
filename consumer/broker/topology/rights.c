#include "broker/topology/rights.h"

/* The broker checks rights before arguments. So a call with an absurd argument does nothing, and
 * the kind of its refusal tells whether it was allowed. */
static amqp_table_entry_t absurd(const char *name)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes("none")}}};
}

static bool was_allowed(struct link *link, struct error *error)
{
    const bool succeeded = link_call_succeeded(link, CHANNEL_SPARE, error);
    if (succeeded)
        link_close_channel(link, CHANNEL_SPARE);
    return succeeded || (link->amqp != NULL && link->refusal != AMQP_ACCESS_REFUSED);
}

bool rights_may_consume(struct link *link, const char *queue, struct error *error)
{
    amqp_table_entry_t argument = absurd("x-priority");
    if (!link->product.checks_arguments)
        return true;
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_basic_consume(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(queue), amqp_empty_bytes, 0, 0,
                       0, (amqp_table_t){1, &argument});
    return was_allowed(link, error);
}

bool rights_may_declare_queue(struct link *link, const char *queue, struct error *error)
{
    amqp_table_entry_t argument = absurd("x-max-length");
    if (!link->product.checks_arguments)
        return true;
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_queue_declare(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(queue), 0, 1, 0, 0,
                       (amqp_table_t){1, &argument});
    return was_allowed(link, error);
}

bool rights_may_declare_exchange(struct link *link, const char *exchange, struct error *error)
{
    amqp_table_entry_t argument = {amqp_cstring_bytes("alternate-exchange"),
                                   {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}};
    if (!link->product.checks_arguments)
        return true;
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_exchange_declare(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(exchange),
                          amqp_cstring_bytes("topic"), 0, 1, 0, 0, (amqp_table_t){1, &argument});
    return was_allowed(link, error);
}

/* Unbinding takes the same rights as binding, and no binding has this argument. */
bool rights_may_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error)
{
    amqp_table_entry_t argument = absurd("bulkhop-no-such-binding");
    if (!link->product.checks_arguments)
        return true;
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_queue_unbind(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(queue),
                      amqp_cstring_bytes(exchange), amqp_cstring_bytes(key),
                      (amqp_table_t){1, &argument});
    return was_allowed(link, error);
}

/* The transaction is rolled back, so the message goes nowhere. A publish has no answer: the call
 * after it meets the refusal. */
bool rights_may_publish(struct link *link, const char *exchange, const char *key,
                        struct error *error)
{
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_tx_select(link->amqp, CHANNEL_SPARE);
    if (!link_call_succeeded(link, CHANNEL_SPARE, error) ||
        !link_check_status(link,
                           amqp_basic_publish(link->amqp, CHANNEL_SPARE,
                                              amqp_cstring_bytes(exchange), amqp_cstring_bytes(key),
                                              0, 0, NULL, amqp_empty_bytes),
                           error))
        return false;
    amqp_tx_rollback(link->amqp, CHANNEL_SPARE);
    return was_allowed(link, error);
}
