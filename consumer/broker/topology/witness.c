/* AMQP cannot tell whether an exchange has been deleted and declared again, or list its bindings.
 * But the broker deletes an auto-delete exchange along with its last binding. So one that is bound
 * only to the watched exchange goes when that goes, and stays gone. */
#include "broker/topology/topology.h"

bool witness_post(struct link *link, const char *name, const char *watched, bool *watching,
                  struct error *error)
{
    /* It is internal, so that nobody can publish to the watched exchange through it. */
    amqp_exchange_declare_t declare = {.exchange = amqp_cstring_bytes(name),
                                       .type = amqp_cstring_bytes("fanout"),
                                       .durable = true,
                                       .auto_delete = true,
                                       .internal = true};
    amqp_exchange_bind_t bind = {.source = amqp_cstring_bytes(name),
                                 .destination = amqp_cstring_bytes(watched),
                                 .routing_key = amqp_cstring_bytes("")};
    if (!link_call(link, CHANNEL_SPARE, AMQP_EXCHANGE_DECLARE_METHOD, &declare, error))
        return FAIL_IN(error, "cannot declare the exchange %s", name);
    *watching = link_call(link, CHANNEL_SPARE, AMQP_EXCHANGE_BIND_METHOD, &bind, error);
    return *watching || (link->amqp != NULL && link->refusal == AMQP_ACCESS_REFUSED) ||
           FAIL_IN(error, "cannot bind %s to %s", watched, name);
}

bool witness_dismiss(struct link *link, const char *name, struct error *error)
{
    amqp_exchange_delete_t deletion = {.exchange = amqp_cstring_bytes(name)};
    return link_call(link, CHANNEL_SPARE, AMQP_EXCHANGE_DELETE_METHOD, &deletion, error) ||
           link_found_nothing(link) || FAIL_IN(error, "cannot delete the exchange %s", name);
}
