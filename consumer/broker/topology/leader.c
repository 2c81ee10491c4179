#include "broker/topology/leader.h"

#include "broker/amqp/fields.h"

amqp_table_entry_t leader_spare_priority(void)
{
    return fields_priority(-1000000);
}

static bool send_method(struct link *link, amqp_method_number_t method, void *arguments,
                        struct error *error)
{
    return link_check_status(link, amqp_send_method(link->amqp, CHANNEL_MAIN, method, arguments),
                             error);
}

/* Neither method asks for a reply. The reply to the call's next method comes after both. */
static bool send_spare(struct link *link, const char *queue, struct error *error)
{
    const amqp_bytes_t tag = amqp_cstring_bytes(SPARE_CONSUMER);
    amqp_table_entry_t priority = leader_spare_priority();
    amqp_basic_consume_t consume = {.queue = amqp_cstring_bytes(queue),
                                    .consumer_tag = tag,
                                    .nowait = 1,
                                    .arguments = table_of(&priority, 1)};
    return send_method(link, AMQP_BASIC_CONSUME_METHOD, &consume, error) &&
           send_method(link, AMQP_BASIC_CANCEL_METHOD,
                       &(amqp_basic_cancel_t){.consumer_tag = tag, .nowait = 1}, error);
}

bool leader_call(struct link *link, const struct subscription_terms *terms,
                 const struct leader_call *call, struct error *error)
{
    if (call->spare && !send_spare(link, terms->queue, error))
        return false;
    if (!call->counts)
        return send_method(link, AMQP_BASIC_QOS_METHOD,
                           &(amqp_basic_qos_t){.prefetch_count = (uint16_t)terms->prefetch}, error);
    amqp_queue_declare_t look = {.queue = amqp_cstring_bytes(terms->queue), .passive = 1};
    return send_method(link, AMQP_QUEUE_DECLARE_METHOD, &look, error);
}

bool leader_read_answer(const struct leader_call *call, amqp_method_t method,
                        struct leader_answer *answer)
{
    *answer = (struct leader_answer){
        .asked_at = call->asked_at, .heard = true, .committed = call->spare, .empty = true};
    if (method.id != AMQP_QUEUE_DECLARE_OK_METHOD)
        return method.id == AMQP_BASIC_QOS_OK_METHOD;
    const amqp_queue_declare_ok_t *counts = method.decoded;
    answer->heard = call->spare || counts->consumer_count > 0;
    answer->empty = counts->consumer_count > 0 && counts->message_count == 0;
    return true;
}
