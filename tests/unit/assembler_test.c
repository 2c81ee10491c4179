#include "broker/amqp/fields.h"
#include "broker/consume/assembler.h"
#include "unit.h"

#include <stdlib.h>

#define LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define TABLE(...) table_of(LIST(amqp_table_entry_t, __VA_ARGS__))
#define ARRAY(name, ...) array(name, LIST(amqp_field_value_t, __VA_ARGS__))
#define STRING(name, value) fields_entry(name, JSON_STRING, value)
#define NUMBER(name, value) fields_entry(name, JSON_NUMBER, #value)
#define KEY(value) fields_value(JSON_STRING, TEXT(value))
#define DEATH(queue, exchange, ...)                                                                \
    nested(TABLE(STRING("queue", queue), STRING("reason", "expired"),                              \
                 STRING("exchange", exchange), ARRAY("routing-keys", __VA_ARGS__)))

static amqp_table_entry_t array(const char *name, amqp_field_value_t *values, size_t count)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_ARRAY, {.array = {(int)count, values}}}};
}

static amqp_field_value_t nested(amqp_table_t table)
{
    return (amqp_field_value_t){AMQP_FIELD_KIND_TABLE, {.table = table}};
}

/* The message comes again, from the exchange "last" with the key "latest". */
static struct message *redeliver(enum counting counting, amqp_table_t headers)
{
    struct assembler assembler = {.counting = counting};
    amqp_basic_deliver_t deliver = {.redelivered = true,
                                    .exchange = amqp_cstring_bytes("last"),
                                    .routing_key = amqp_cstring_bytes("latest")};
    amqp_basic_properties_t properties = {AMQP_BASIC_HEADERS_FLAG, .headers = headers};
    assembler_add(&assembler,
                  &(amqp_frame_t){AMQP_FRAME_METHOD,
                                  .payload.method = {AMQP_BASIC_DELIVER_METHOD, &deliver}});
    struct message *message = assembler_add(
        &assembler, &(amqp_frame_t){AMQP_FRAME_HEADER, .payload.properties.decoded = &properties});
    assembler_clear(&assembler);
    return message;
}

static void assert_counts(enum counting counting, amqp_table_t headers, uint32_t deliveries,
                          uint32_t returns)
{
    struct message *message = redeliver(counting, headers);
    assert_int_equal(message->delivery_count, deliveries);
    assert_int_equal(message->returns, returns);
    free(message);
}

static void assert_route(amqp_table_t headers, const char *exchange, const char *key)
{
    struct message *message = redeliver(COUNTING_NOTHING, headers);
    assert_true(text_is(message_route(message, "exchange"), exchange));
    assert_true(text_is(message_route(message, "routing_key"), key));
    free(message);
}

TEST(only_a_count_that_the_queue_writes_orders_its_messages)
{
    const amqp_table_t both = TABLE(NUMBER("x-delivery-count", 2), NUMBER("x-acquired-count", 5));
    assert_counts(COUNTING_NOTHING, both, 0, 0);
    assert_counts(COUNTING_UNKNOWN, both, 2, 0);
    assert_counts(COUNTING_DELIVERIES, both, 2, 2);
    assert_counts(COUNTING_ACQUISITIONS, both, 2, 5);
    assert_counts(COUNTING_ACQUISITIONS,
                  TABLE(NUMBER("x-delivery-count", 9), NUMBER("x-acquired-count", 1)), 1, 1);
    assert_counts(COUNTING_ACQUISITIONS, TABLE(NUMBER("x-delivery-count", 3)), 3, 3);
}

TEST(the_first_route_is_that_of_the_first_death)
{
    const amqp_table_entry_t deaths = ARRAY("x-death", DEATH("a", "shop", KEY("gone"), KEY("cc")),
                                            DEATH("b", "retry", KEY("5s")));
    assert_route(TABLE(deaths), "retry", "5s");
    assert_route(TABLE(deaths, STRING("x-first-death-queue", "a"),
                       STRING("x-first-death-reason", "expired")),
                 "shop", "gone");
    assert_route(TABLE(deaths, STRING("bulkhop-exchange", ""), STRING("bulkhop-routing-key", "k")),
                 "", "k");
}

TEST(a_death_that_names_no_route_changes_nothing)
{
    assert_route(TABLE(ARRAY("x-death", DEATH("delay", "", KEY("delay")))), "last", "latest");
    assert_route(TABLE(STRING("x-death", "yes")), "last", "latest");
    assert_route(TABLE(ARRAY("x-death", KEY("yes"))), "last", "latest");
    assert_route(TABLE(ARRAY("x-death", DEATH("a", "shop", nested(amqp_empty_table)))), "last",
                 "latest");
}
