#include "broker/amqp/link.h"

#include <poll.h>

#include "common/os/clock.h"

/* Under half of the shortest heartbeat. */
#define WAIT_MS 400
#define LONGEST_WAIT_MS 5000
/* RabbitMQ's nodes give a silent one up after 75 s at most, by default. */
#define NODE_TIMEOUT (80 * SECOND)
/* RabbitMQ's consumer_disconnected_timeout, by default. */
#define NODE_GRACE (60 * SECOND)

int64_t link_linger_time(const struct link *link)
{
    return LARGER(3 * link->settings->heartbeat,
                  NODE_TIMEOUT + (link->product.awaits_lost_nodes ? NODE_GRACE : 0));
}

void link_drop(struct link *link)
{
    if (link->amqp != NULL)
        amqp_destroy_connection(link->amqp);
    link->amqp = NULL;
    link->blocked = false;
    link->round_trip = 0;
    memset(link->channel_is_open, 0, sizeof(link->channel_is_open));
}

bool link_check_status(struct link *link, int status, struct error *error)
{
    if (status == AMQP_STATUS_OK)
        return true;
    link->refusal = 0;
    link_drop(link);
    if (status == AMQP_STATUS_TIMEOUT || status == AMQP_STATUS_HEARTBEAT_TIMEOUT)
        link->url++; /* The next link_connect passes over a broker that has fallen silent. */
    return FAIL(error, "%s",
                status == AMQP_STATUS_TIMEOUT             ? "the broker did not answer in time"
                : status == AMQP_STATUS_HEARTBEAT_TIMEOUT ? "the broker has missed two heartbeats"
                                                          : amqp_error_string2(status));
}

/* RabbitMQ also says NOT_FOUND of a classic queue whose node is down. Only its words differ. */
static bool is_out_of_reach(struct text words)
{
    static const char *const signs[] = {" is down or inaccessible", " is stopped by supervisor",
                                        " has crashed and ", " - failed to perform operation "};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (text_contains(words, text_of(signs[i])))
            return true;
    return false;
}

/* Answers a close that the broker began. Always false. */
static bool accept_close(struct link *link, amqp_channel_t channel, amqp_method_t method,
                         struct error *error)
{
    if (method.id == AMQP_CHANNEL_CLOSE_METHOD && channel < COUNT_OF(link->channel_is_open)) {
        const amqp_channel_close_t *close = method.decoded;
        link->refusal = close->reply_code;
        link->out_of_reach = is_out_of_reach(text_of_bytes(close->reply_text));
        link->unprompted = close->class_id == 0;
        link->channel_is_open[channel] = false;
        error_set(error, "%.*s", (int)close->reply_text.len, text_of_bytes(close->reply_text).data);
        amqp_send_method(link->amqp, channel, AMQP_CHANNEL_CLOSE_OK_METHOD,
                         &(amqp_channel_close_ok_t){0});
        return false;
    }
    link->refusal = 0;
    error_set(error, "the broker sent an unexpected method");
    if (method.id == AMQP_CONNECTION_CLOSE_METHOD) {
        const amqp_connection_close_t *close = method.decoded;
        link->refusal = close->reply_code;
        error_set(error, "%.*s", (int)close->reply_text.len, text_of_bytes(close->reply_text).data);
        amqp_send_method(link->amqp, 0, AMQP_CONNECTION_CLOSE_OK_METHOD,
                         &(amqp_connection_close_ok_t){0});
    }
    link_drop(link);
    return false;
}

bool link_check_reply(struct link *link, enum channel channel, amqp_rpc_reply_t reply,
                      struct error *error)
{
    if (reply.reply_type == AMQP_RESPONSE_NORMAL)
        return true;
    if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION)
        return accept_close(link, (amqp_channel_t)channel, reply.reply, error);
    return link_check_status(
        link, reply.library_error != 0 ? reply.library_error : AMQP_STATUS_CONNECTION_CLOSED,
        error);
}

/* AMQP numbers the reply to each method that bulkhop calls just after that method. */
static bool call(struct link *link, enum channel channel, amqp_method_number_t method,
                 void *arguments, struct error *error)
{
    amqp_simple_rpc_decoded(link->amqp, (amqp_channel_t)channel, method, method + 1, arguments);
    return link_check_reply(link, channel, amqp_get_rpc_reply(link->amqp), error);
}

bool link_use_channel(struct link *link, enum channel channel, struct error *error)
{
    if (link->amqp == NULL) {
        link->refusal = 0;
        return FAIL(error, "the connection to the broker is lost");
    }
    if (link->channel_is_open[channel])
        return true;
    const int64_t began = clock_now();
    link->channel_is_open[channel] = true;
    const bool good =
        call(link, channel, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0}, error);
    const int64_t took = clock_now() - began;
    if (good)
        link->round_trip = link->round_trip > 0 ? SMALLER(link->round_trip, took) : took;
    return good;
}

bool link_call(struct link *link, enum channel channel, amqp_method_number_t method,
               void *arguments, struct error *error)
{
    return link_use_channel(link, channel, error) && call(link, channel, method, arguments, error);
}

bool link_subscribe(struct link *link, enum channel channel, const struct link_consumer *consumer,
                    struct error *error)
{
    amqp_table_entry_t argument = consumer->argument;
    amqp_basic_qos_t qos = {.prefetch_count = consumer->prefetch};
    amqp_basic_consume_t consume = {.queue = amqp_cstring_bytes(consumer->queue),
                                    .consumer_tag = bytes_of_text(text_of(consumer->tag)),
                                    .exclusive = consumer->exclusive,
                                    .arguments = table_of(&argument, argument.key.len > 0)};
    return link_call(link, channel, AMQP_BASIC_QOS_METHOD, &qos, error) &&
           link_call(link, channel, AMQP_BASIC_CONSUME_METHOD, &consume, error);
}

enum link_read link_read(struct link *link, amqp_frame_t *frame, struct error *error)
{
    if (!link->mid_message)
        amqp_maybe_release_buffers(link->amqp);
    const int status = amqp_simple_wait_frame_noblock(link->amqp, frame, &(struct timeval){0});
    if (status == AMQP_STATUS_TIMEOUT)
        return LINK_NOTHING;
    if (!link_check_status(link, status, error))
        return LINK_FAILED;
    link->mid_message =
        (frame->frame_type == AMQP_FRAME_HEADER && frame->payload.properties.body_size > 0) ||
        (frame->frame_type == AMQP_FRAME_METHOD &&
         frame->payload.method.id == AMQP_BASIC_DELIVER_METHOD);
    if (frame->frame_type != AMQP_FRAME_METHOD)
        return LINK_FRAME;

    const amqp_method_t method = frame->payload.method;
    if (method.id == AMQP_CONNECTION_BLOCKED_METHOD ||
        method.id == AMQP_CONNECTION_UNBLOCKED_METHOD)
        link->blocked = method.id == AMQP_CONNECTION_BLOCKED_METHOD;
    if (method.id != AMQP_CHANNEL_CLOSE_METHOD && method.id != AMQP_CONNECTION_CLOSE_METHOD)
        return LINK_FRAME;
    accept_close(link, frame->channel, method, error);
    return LINK_FAILED;
}

bool link_send_heartbeat(struct link *link, struct error *error)
{
    const amqp_frame_t heartbeat = {.frame_type = AMQP_FRAME_HEARTBEAT};
    return link_check_status(link, amqp_send_frame(link->amqp, &heartbeat), error);
}

void link_wait(const struct link *link, enum link_wait how, int other_fd)
{
    const bool listens = link->amqp != NULL && how != WAIT_DEAF;
    const int idle_ms = listens && how == WAIT_IDLE ? amqp_get_heartbeat(link->amqp) * 1000 / 8 : 0;
    struct pollfd fds[] = {
        {.fd = listens ? amqp_get_sockfd(link->amqp) : -1, .events = POLLIN},
        {.fd = other_fd, .events = POLLIN},
    };
    poll(fds, COUNT_OF(fds),
         link->amqp != NULL ? LARGER(WAIT_MS, SMALLER(idle_ms, LONGEST_WAIT_MS)) : -1);
}

bool link_await(struct link *link, amqp_frame_t *frame, struct error *error)
{
    const int64_t deadline = clock_now() + link->settings->timeout;
    enum link_read outcome;
    while ((outcome = link_read(link, frame, error)) == LINK_NOTHING) {
        if (clock_now() >= deadline)
            return link_check_status(link, AMQP_STATUS_TIMEOUT, error);
        link_wait(link, WAIT_BRIEFLY, -1);
    }
    return outcome == LINK_FRAME;
}

/* rabbitmq-c's own closing calls would keep every delivery that is still on its way. */
static bool call_discarding(struct link *link, amqp_channel_t channel, amqp_method_number_t method,
                            void *arguments, amqp_method_number_t answer)
{
    struct error error;
    amqp_frame_t frame;
    if (!link_check_status(link, amqp_send_method(link->amqp, channel, method, arguments), &error))
        return false;
    while (link_await(link, &frame, &error))
        if (frame.frame_type == AMQP_FRAME_METHOD && frame.payload.method.id == answer)
            return true;
    return false;
}

/* No basic.cancel goes first: that would let a standby start before the messages are back. */
void link_close_channel(struct link *link, enum channel channel)
{
    if (link->channel_is_open[channel] &&
        !call_discarding(link, (amqp_channel_t)channel, AMQP_CHANNEL_CLOSE_METHOD,
                         &(amqp_channel_close_t){.reply_code = AMQP_REPLY_SUCCESS},
                         AMQP_CHANNEL_CLOSE_OK_METHOD))
        link_drop(link);
    link->channel_is_open[channel] = false;
}

void link_close(struct link *link)
{
    if (!link->blocked)
        link_close_channel(link, CHANNEL_MAIN);
    if (link->amqp != NULL && !link->blocked)
        call_discarding(link, 0, AMQP_CONNECTION_CLOSE_METHOD,
                        &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS},
                        AMQP_CONNECTION_CLOSE_OK_METHOD);
    link_drop(link);
}
