/* The AMQP properties of an outgoing message. */
#include <math.h>
#include <stdlib.h>

#include "broker/amqp/fields.h"
#include "broker/publish/publisher.h"
#include "common/json/children.h"

/* CC would route further copies, and the counts belong to the queue that the message left. */
#define NEVER_COPIED "CC BCC x-delivery-count x-acquired-count"
/* For the frame's own bytes, and the headers that a queue adds on delivery. */
#define FRAME_SLACK 256
/* From JSON to AMQP: "1," in an array takes nine bytes. */
#define MOST_GROWTH 5

static void *pool_alloc(amqp_pool_t *pool, size_t size)
{
    return memory_require(amqp_pool_alloc(pool, size + 1));
}

static struct text pool_text(amqp_pool_t *pool, struct json_value value)
{
    struct buffer scratch = {0};
    const struct text text = json_text(value, &scratch);
    char *copy = pool_alloc(pool, text.size);
    *text_copy(copy, text) = '\0';
    buffer_free(&scratch);
    return (struct text){.data = copy, .size = text.size};
}

static amqp_field_value_t real_value(struct text number, amqp_pool_t *pool)
{
    const double real =
        strtod(pool_text(pool, (struct json_value){.type = JSON_NUMBER, .raw = number}).data, NULL);
    return isfinite(real) ? (amqp_field_value_t){.kind = AMQP_FIELD_KIND_F64, .value.f64 = real}
                          : fields_value(JSON_NUMBER, number);
}

/* As fields_value, but null, fractions, arrays and objects keep their types too, in `pool`. What
 * AMQP cannot carry, such as a huge integer or a table with a very long key, stays a string. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_MAX_DEPTH.
static amqp_field_value_t rich_value(enum json_type type, struct text text, amqp_pool_t *pool)
{
    if (type == JSON_NULL)
        return (amqp_field_value_t){.kind = AMQP_FIELD_KIND_VOID};
    if (type == JSON_NUMBER && (text_has(text, '.') || text_has(text, 'e') || text_has(text, 'E')))
        return real_value(text, pool);
    if (type != JSON_ARRAY && type != JSON_OBJECT)
        return fields_value(type, text);

    const struct json_children children =
        json_list_children((struct json_value){.type = type, .raw = text});
    amqp_field_value_t *values = pool_alloc(pool, children.count * sizeof(*values));
    amqp_table_entry_t *entries = pool_alloc(pool, children.count * sizeof(*entries));
    bool fits = true;
    for (size_t i = 0; i < children.count; i++) {
        const struct json_value child = children.items[i].value;
        const struct json_value key = {.type = JSON_STRING, .raw = children.items[i].key};
        entries[i].value = values[i] = rich_value(child.type, pool_text(pool, child), pool);
        entries[i].key = bytes_of_text(type == JSON_OBJECT ? pool_text(pool, key) : TEXT(""));
        fits &= entries[i].key.len <= UINT8_MAX;
    }
    free(children.items);
    if (type == JSON_ARRAY)
        return (amqp_field_value_t){
            .kind = AMQP_FIELD_KIND_ARRAY,
            .value.array = {.num_entries = (int)children.count, .entries = values}};
    return fits ? (amqp_field_value_t){.kind = AMQP_FIELD_KIND_TABLE,
                                       .value.table = table_of(entries, children.count)}
                : fields_value(JSON_STRING, text);
}

static size_t count_attributes(struct text attributes)
{
    size_t count = 0;
    for (struct attribute attribute; attribute_next(&attributes, &attribute);)
        count++;
    return count;
}

static void copy_headers(const struct outgoing *outgoing, amqp_table_t from, amqp_table_t *to)
{
    for (int i = 0; i < from.num_entries; i++) {
        const struct text name = text_of_bytes(from.entries[i].key);
        if (!text_is_among(name, NEVER_COPIED) && !text_is_among(name, outgoing->without) &&
            attribute_find(outgoing->attributes, ATTRIBUTE_HEADER, name).type == JSON_ABSENT)
            to->entries[to->num_entries++] = from.entries[i];
    }
}

static void set_attributes(struct text attributes, amqp_pool_t *pool,
                           amqp_basic_properties_t *properties)
{
    amqp_table_t *headers = &properties->headers;
    for (struct attribute attribute; attribute_next(&attributes, &attribute);) {
        if (attribute.kind == ATTRIBUTE_PROPERTY)
            fields_set_property(properties, attribute);
        else if (attribute.kind == ATTRIBUTE_HEADER && !text_is_among(attribute.name, NEVER_COPIED))
            headers->entries[headers->num_entries++] =
                (amqp_table_entry_t){.key = bytes_of_text(attribute.name),
                                     .value = rich_value(attribute.type, attribute.value, pool)};
    }
}

static void drop_largest(amqp_table_t *headers, int among, amqp_bytes_t scratch)
{
    int largest = 0;
    size_t most = 0;
    for (int i = 0; i < among; i++) {
        size_t size = 0;
        amqp_table_t one = table_of(&headers->entries[i], 1);
        if (amqp_encode_table(scratch, &one, &size) < 0)
            size = SIZE_MAX;
        if (size > most) {
            most = size;
            largest = i;
        }
    }
    headers->num_entries--;
    memmove(&headers->entries[largest], &headers->entries[largest + 1],
            (size_t)(headers->num_entries - largest) * sizeof(*headers->entries));
}

/* A message whose headers fill a frame could never be parked with more. Its body matters more, so
 * the largest of the `copied` headers give way. */
static bool fit(amqp_basic_properties_t *properties, int copied, size_t room, struct error *error)
{
    const amqp_bytes_t scratch = {.len = room, .bytes = memory_alloc(room)};
    bool fits;
    while (!(fits = amqp_encode_properties(AMQP_BASIC_CLASS, properties, scratch) >= 0) &&
           copied > 0)
        drop_largest(&properties->headers, copied--, scratch);
    free(scratch.bytes);
    return fits || FAIL(error, "the headers and properties are too large");
}

bool properties_build(const struct outgoing *outgoing, size_t frame_max, amqp_pool_t *pool,
                      amqp_basic_properties_t *properties, struct error *error)
{
    void *decoded = &(amqp_basic_properties_t){0};
    if (outgoing->properties.size > 0 &&
        amqp_decode_properties(AMQP_BASIC_CLASS, pool, bytes_of_text(outgoing->properties),
                               &decoded) < 0)
        return FAIL(error, "the message's properties cannot be read");
    *properties = *(amqp_basic_properties_t *)decoded;
    const amqp_table_t own =
        properties->_flags & AMQP_BASIC_HEADERS_FLAG ? properties->headers : amqp_empty_table;

    const size_t most = (size_t)own.num_entries + count_attributes(outgoing->attributes);
    properties->headers = table_of(pool_alloc(pool, most * sizeof(amqp_table_entry_t)), 0);
    copy_headers(outgoing, own, &properties->headers);
    const int copied = properties->headers.num_entries;
    set_attributes(outgoing->attributes, pool, properties);

    /* The copy would expire, or the broker would refuse another user's name. */
    properties->_flags &= ~(amqp_flags_t)(AMQP_BASIC_EXPIRATION_FLAG | AMQP_BASIC_USER_ID_FLAG |
                                          AMQP_BASIC_HEADERS_FLAG);
    properties->_flags |= AMQP_BASIC_DELIVERY_MODE_FLAG;
    properties->_flags |= properties->headers.num_entries > 0 ? AMQP_BASIC_HEADERS_FLAG : 0;
    properties->delivery_mode = AMQP_DELIVERY_PERSISTENT;

    if (outgoing->priority != NULL) {
        properties->_flags |= AMQP_BASIC_PRIORITY_FLAG;
        properties->priority = *outgoing->priority;
    }

    const size_t room = frame_max - FRAME_SLACK;
    return outgoing->properties.size + MOST_GROWTH * outgoing->attributes.size < room / 2 ||
           fit(properties, copied, room, error);
}
