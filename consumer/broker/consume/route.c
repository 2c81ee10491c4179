#include "broker/consume/route.h"

#include "broker/amqp/fields.h"
#include "broker/publish/parked.h"

static bool is_name(struct text text)
{
    return text.data != NULL && text.size <= UINT8_MAX;
}

/* A death that happens again moves to the front, so the first one need not be the last listed. */
static amqp_table_t find_first_death(amqp_table_t headers, amqp_array_t deaths)
{
    const struct text queue = fields_find_string(headers, TEXT("x-first-death-queue"));
    const struct text reason = fields_find_string(headers, TEXT("x-first-death-reason"));
    amqp_table_t death = amqp_empty_table;
    for (int i = 0; i < deaths.num_entries; i++) {
        if (deaths.entries[i].kind != AMQP_FIELD_KIND_TABLE)
            continue;
        death = deaths.entries[i].value.table;
        if (text_equal(fields_find_string(death, TEXT("queue")), queue) &&
            text_equal(fields_find_string(death, TEXT("reason")), reason))
            break;
    }
    return death;
}

/* Any further keys are from the header CC. */
static struct text find_first_key(amqp_table_t death)
{
    const amqp_field_value_t *keys =
        fields_find(death, TEXT("routing-keys"), AMQP_FIELD_KIND_ARRAY);
    if (keys == NULL || keys->value.array.num_entries == 0 ||
        keys->value.array.entries[0].kind != AMQP_FIELD_KIND_UTF8)
        return (struct text){0};
    return text_of_bytes(keys->value.array.entries[0].value.bytes);
}

/* A message that was sent straight to a delay queue had only that queue's name for a key. And a
 * service may copy the headers of a message that it got, deaths and all, into one of its own. So a
 * route through the queue's own exchange stands against a death on any other. */
static bool stands_against(struct route last, struct route first, struct text home)
{
    return last.exchange.size > 0 && !text_equal(first.exchange, last.exchange) &&
           (first.exchange.size == 0 || text_equal(last.exchange, home));
}

static struct route undo_deaths(struct route last, amqp_table_t headers, struct text home)
{
    const amqp_field_value_t *deaths =
        fields_find(headers, TEXT(DEATHS_HEADER), AMQP_FIELD_KIND_ARRAY);
    if (deaths == NULL)
        return last;
    const amqp_table_t death = find_first_death(headers, deaths->value.array);
    const struct route first = {.exchange = fields_find_string(death, TEXT("exchange")),
                                .routing_key = find_first_key(death)};
    const bool is_route = is_name(first.exchange) && is_name(first.routing_key);
    return is_route && !stands_against(last, first, home) ? first : last;
}

/* A message that was parked, or sent straight to its queue, has its first route in our headers. */
struct route route_find_first(struct route last, amqp_table_t headers, const char *home)
{
    const struct route before = undo_deaths(last, headers, text_of(home));
    const struct text exchange = fields_find_string(headers, TEXT(PARKED_EXCHANGE));
    const struct text key = fields_find_string(headers, TEXT(PARKED_ROUTING_KEY));
    return (struct route){.exchange = is_name(exchange) ? exchange : before.exchange,
                          .routing_key = is_name(key) ? key : before.routing_key};
}
