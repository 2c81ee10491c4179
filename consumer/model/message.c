#include "model/message.h"

#include <stdlib.h>

/* In a list of attributes, each attribute is this head, then its name, then its value. */
struct attribute_head {
    uint32_t value_size;
    uint16_t name_size;
    uint8_t kind, type;
};

void attribute_append(struct buffer *attributes, struct attribute attribute)
{
    const struct attribute_head head = {.value_size = (uint32_t)attribute.value.size,
                                        .name_size = (uint16_t)attribute.name.size,
                                        .kind = (uint8_t)attribute.kind,
                                        .type = (uint8_t)attribute.type};
    buffer_append_item(attributes, &head, sizeof(head));
    buffer_append(attributes, attribute.name);
    buffer_append(attributes, attribute.value);
}

bool attribute_next(struct text *attributes, struct attribute *attribute)
{
    struct attribute_head head;
    if (attributes->size == 0)
        return false;
    memcpy(&head, attributes->data, sizeof(head));
    const char *name = attributes->data + sizeof(head);
    *attribute = (struct attribute){
        .kind = head.kind,
        .name = {name, head.name_size},
        .type = head.type,
        .value = {name + head.name_size, head.value_size},
    };
    *attributes = text_after(*attributes, sizeof(head) + head.name_size + head.value_size);
    return true;
}

struct attribute attribute_find(struct text attributes, enum attribute_kind kind, struct text name)
{
    for (struct attribute attribute; attribute_next(&attributes, &attribute);)
        if (attribute.kind == kind && text_equal(attribute.name, name))
            return attribute;
    return (struct attribute){.kind = kind, .name = name, .value = TEXT("")};
}

struct message *message_create(struct text attributes, struct text properties, size_t body_size)
{
    struct message *message =
        memory_alloc(sizeof(*message) + attributes.size + properties.size + body_size);
    memset(message, 0, sizeof(*message));
    message->attributes_size = attributes.size;
    message->properties_size = properties.size;
    message->body_size = body_size;
    text_copy(text_copy(message->data, attributes), properties);
    return message;
}

struct message *message_of(struct text attributes, struct text body)
{
    struct message *message = message_create(attributes, TEXT(""), body.size);
    text_copy(message_body_space(message), body);
    return message;
}

void message_free_all(struct list *messages)
{
    for (struct list *link; (link = list_take(messages)) != NULL;)
        free(CONTAINER_OF(link, struct message, link));
}

int64_t message_stream_offset(const struct message *message)
{
    int64_t offset;
    return text_to_integer(message_header(message, STREAM_OFFSET_HEADER), &offset) ? offset : -1;
}
