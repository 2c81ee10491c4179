#include "verify/packed.h"

/* The struct is followed by its texts, and then by the version field with its NUL. */
#define TEXTS_OF(operation)                                                                        \
    {&(operation).index, &(operation).id, &(operation).routing, &(operation).pipeline,             \
     &(operation).document}

void operation_pack(const struct operation *operation, struct buffer *out)
{
    const struct text *const texts[] = TEXTS_OF(*operation);
    buffer_append_item(out, operation, sizeof(*operation));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_append(out, *texts[i]);
    buffer_append(out, text_of(operation->version_field));
    buffer_append_byte(out, '\0');
}

struct operation operation_unpack(struct text *bytes)
{
    struct operation operation;
    struct text *const texts[] = TEXTS_OF(operation);
    memcpy(&operation, text_take(bytes, sizeof(operation)).data, sizeof(operation));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = text_take(bytes, texts[i]->size);
    const struct text field = text_cut(bytes, '\0');
    operation.version_field = field.size > 0 ? field.data : NULL;
    operation.query = NULL;
    operation.fetch = NULL;
    operation.condition = NULL;
    operation.first_index = NULL;
    return operation;
}
