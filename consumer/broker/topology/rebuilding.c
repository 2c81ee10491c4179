/* The exchange that shows a rebuild to be under way. */
#include "broker/topology/topology.h"

#define SIGN_SUFFIX ".rebuilding"

bool rebuilding_announce(struct link *link, const char *queue, const char *copy,
                         struct error *error)
{
    const struct amqp_name sign = topology_extend_name(queue, SIGN_SUFFIX);
    return topology_ensure_exchange(link, sign.text, "fanout", amqp_empty_table, error) &&
           topology_bind(link, copy, sign.text, "", error);
}

bool rebuilding_withdraw(struct link *link, const char *queue, struct error *error)
{
    const struct amqp_name sign = topology_extend_name(queue, SIGN_SUFFIX);
    amqp_exchange_delete_t deletion = {.exchange = amqp_cstring_bytes(sign.text),
                                       .if_unused = true};
    return link_call(link, CHANNEL_SPARE, AMQP_EXCHANGE_DELETE_METHOD, &deletion, error) ||
           link->refusal == AMQP_PRECONDITION_FAILED ||
           FAIL_IN(error, "cannot delete the exchange %s", sign.text);
}

/* A user whose rights do not reach the exchange cannot tell, and is let through. */
bool rebuilding_forbid(struct link *link, const char *queue, const struct log *log,
                       struct error *error)
{
    const struct amqp_name sign = topology_extend_name(queue, SIGN_SUFFIX);
    enum presence presence;
    if (!topology_find_exchange(link, sign.text, &presence, error))
        return false;
    /* The copy of a `verify` that was killed expires, and leaves the exchange behind. */
    if (presence == PRESENCE_FOUND && rebuilding_withdraw(link, queue, error) &&
        !topology_find_exchange(link, sign.text, &presence, error))
        return false;
    if (presence == PRESENCE_HIDDEN)
        LOG(log, LOG_WARN, "cannot tell whether a rebuild, which would miss these, is under way",
            FIELD_STRING("error", error->text));
    return presence != PRESENCE_FOUND ||
           FAIL(error,
                "an index that %s feeds is being rebuilt or verified, which would miss these "
                "messages; wait until that has finished, or abort it",
                queue);
}
