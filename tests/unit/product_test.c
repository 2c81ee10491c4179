#include "broker/amqp/link.h"
#include "common/base/duration.h"
#include "unit.h"

static struct product identify(const char *name, const char *version)
{
    return product_identify(text_of(name), text_of(version));
}

TEST(what_rabbitmq_does_follows_from_its_version)
{
    assert_false(identify("RabbitMQ", "3.8.35").checks_arguments);
    assert_true(identify("RabbitMQ", "3.9.0").checks_arguments);
    assert_true(identify("RabbitMQ", "3.13.7").checks_arguments);
    assert_false(identify("RabbitMQ", "3.13.7").hands_over);
    assert_true(identify("Tanzu RabbitMQ", "4.0.0-rc.1").hands_over);
    assert_true(identify("RabbitMQ", "4.2.5").rebuilds_rings);
    assert_false(identify("RabbitMQ", "4.3.0").rebuilds_rings);
}

TEST(rabbitmq_4_3_keeps_a_lost_node_s_messages_a_minute_longer)
{
    const struct broker_settings settings = {.heartbeat = 10 * SECOND};
    struct link link = {.settings = &settings, .product = identify("RabbitMQ", "4.2.5")};
    assert_int_equal(link_linger_time(&link), 80 * SECOND);
    link.product = identify("RabbitMQ", "4.3.0");
    assert_int_equal(link_linger_time(&link), 140 * SECOND);
}

TEST(nothing_is_assumed_of_another_broker_or_an_unreadable_version)
{
    const struct product unknown[] = {
        identify("Qpid", "9.2.0"),      identify("RabbitMQ", ""),
        identify("RabbitMQ", "4"),      identify("RabbitMQ", "v4.1"),
        identify("RabbitMQ", "4.-1.0"), identify("RabbitMQ", "9223372036854775807.0"),
    };
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        assert_false(unknown[i].hands_over || unknown[i].checks_arguments ||
                     unknown[i].rebuilds_rings || unknown[i].hashes_by_x_hash_on);
    assert_true(identify("LavinMQ", "4.0.0").hashes_by_x_hash_on);
    assert_false(identify("LavinMQ", "4.0.0").hands_over);
}

TEST(a_name_is_shown_on_one_line)
{
    const struct product usual = identify("RabbitMQ", "4.2.5"), unnamed = identify("", ""),
                         odd = identify("a\nb\xff", "");
    assert_string_equal(usual.shown, "RabbitMQ 4.2.5");
    assert_string_equal(unnamed.shown, "an unnamed broker");
    assert_string_equal(odd.shown, "a?b?");
}
