/* bare URL QUEUE COUNT: the least that a consumer can do with rabbitmq-c. It only acks. */
#include <stdio.h>
#include <stdlib.h>

#include "broker/amqp/link.h"

#define BATCH 1000
#define PREFETCH (3 * BATCH)

static void require(bool condition, const char *step)
{
    if (!condition) {
        fprintf(stderr, "bare: cannot %s\n", step);
        exit(EXIT_FAILURE);
    }
}

static amqp_connection_state_t subscribe(char *url, const char *queue)
{
    struct amqp_connection_info info;
    amqp_connection_state_t amqp = amqp_new_connection();
    require(amqp_parse_url(url, &info) == AMQP_STATUS_OK, "read the URL");
    require(amqp_socket_open(amqp_tcp_socket_new(amqp), info.host, info.port) == AMQP_STATUS_OK,
            "connect");
    const amqp_rpc_reply_t login = amqp_login(amqp, info.vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0,
                                              AMQP_SASL_METHOD_PLAIN, info.user, info.password);
    require(login.reply_type == AMQP_RESPONSE_NORMAL, "log in");
    require(amqp_channel_open(amqp, 1) != NULL && amqp_basic_qos(amqp, 1, 0, PREFETCH, 0) != NULL &&
                amqp_basic_consume(amqp, 1, amqp_cstring_bytes(queue), amqp_empty_bytes, 0, 0, 0,
                                   amqp_empty_table) != NULL,
            "subscribe");
    return amqp;
}

int main(int argc, char **argv)
{
    require(argc == 4, "read the arguments: URL QUEUE COUNT");
    amqp_connection_state_t amqp = subscribe(argv[1], argv[2]);
    const uint64_t count = strtoull(argv[3], NULL, 10);
    for (uint64_t seen = 1; seen <= count; seen++) {
        amqp_envelope_t envelope;
        amqp_maybe_release_buffers(amqp);
        require(amqp_consume_message(amqp, &envelope, NULL, 0).reply_type == AMQP_RESPONSE_NORMAL,
                "consume");
        if (seen % BATCH == 0 || seen == count)
            amqp_basic_ack(amqp, 1, envelope.delivery_tag, 1);
        amqp_destroy_envelope(&envelope);
    }
    amqp_channel_close(amqp, 1, AMQP_REPLY_SUCCESS);
    amqp_connection_close(amqp, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(amqp);
    return EXIT_SUCCESS;
}
