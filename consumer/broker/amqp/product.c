#include "broker/amqp/product.h"

#include <ctype.h>
#include <stdio.h>

#define VERSION(major, minor) ((major) * 1000 + (minor))

static int64_t read_version(struct text version)
{
    int64_t major, minor;
    return text_to_integer(text_cut(&version, '.'), &major) &&
                   text_to_integer(text_cut(&version, '.'), &minor) && major >= 0 && major < 1000 &&
                   minor >= 0 && minor < 1000
               ? VERSION(major, minor)
               : 0;
}

struct product product_identify(struct text name, struct text version)
{
    const int64_t rabbitmq = text_contains(name, TEXT("RabbitMQ")) ? read_version(version) : 0;
    struct product product = {
        .hands_over = rabbitmq >= VERSION(4, 0),
        .checks_arguments = rabbitmq >= VERSION(3, 9),
        .cancels_at_timeout = rabbitmq >= VERSION(4, 3),
        .counts_acquisitions = rabbitmq >= VERSION(4, 3),
        .awaits_lost_nodes = rabbitmq >= VERSION(4, 3),
        .may_forbid_quorum = rabbitmq > 0 && rabbitmq < VERSION(3, 13),
        .hashes_by_x_hash_on = text_is(name, "LavinMQ"),
        /* Khepri is the default from 4.2, but a cluster that was upgraded may keep Mnesia. */
        .rebuilds_rings = rabbitmq > 0 && rabbitmq < VERSION(4, 3),
    };
    if (name.size == 0)
        name = TEXT("an unnamed broker");
    snprintf(product.shown, sizeof(product.shown), "%.*s%s%.*s", TEXT_ARGS(name),
             version.size > 0 ? " " : "", TEXT_ARGS(version));
    for (char *at = product.shown; *at != '\0'; at++)
        if (!isprint((unsigned char)*at))
            *at = '?';
    return product;
}
