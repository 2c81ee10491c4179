#include "broker/topology/rebuilding.h"

#include <stdio.h>

#include "broker/topology/topology.h"

struct sign {
    char name[256];
};

static struct sign name_sign(const char *queue)
{
    struct sign sign;
    snprintf(sign.name, sizeof(sign.name), "%s.rebuilding", queue);
    return sign;
}

bool rebuilding_announce(struct link *link, const char *queue, const char *copy,
                         struct error *error)
{
    const struct sign sign = name_sign(queue);
    return topology_ensure_exchange(link, sign.name, "fanout", amqp_empty_table, error) &&
           topology_bind(link, copy, sign.name, "", error);
}

bool rebuilding_withdraw(struct link *link, const char *queue, struct error *error)
{
    const struct sign sign = name_sign(queue);
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_exchange_delete(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(sign.name), 1);
    return link_call_succeeded(link, CHANNEL_SPARE, error) ||
           link->refusal == AMQP_PRECONDITION_FAILED ||
           FAIL_IN(error, "cannot delete the exchange %s", sign.name);
}

/* A user whose rights do not reach the exchange cannot tell, and is let through. */
bool rebuilding_forbid(struct link *link, const char *queue, const struct log *log,
                       struct error *error)
{
    const struct sign sign = name_sign(queue);
    enum presence presence;
    if (!topology_find_exchange(link, sign.name, &presence, error))
        return false;
    /* The copy of a `verify` that was killed expires, and leaves the exchange behind. */
    if (presence == PRESENCE_FOUND && rebuilding_withdraw(link, queue, error) &&
        !topology_find_exchange(link, sign.name, &presence, error))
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
