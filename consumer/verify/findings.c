#include "verify/findings.h"

#include <stdlib.h>

/* A packed operation is the struct, these texts, and then the version field with its NUL. */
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

struct operation operation_unpack(const char *bytes)
{
    struct operation operation;
    struct text *const texts[] = TEXTS_OF(operation);
    memcpy(&operation, bytes, sizeof(operation));
    bytes += sizeof(operation);
    for (size_t i = 0; i < COUNT_OF(texts); bytes += texts[i++]->size)
        texts[i]->data = bytes;
    operation.version_field = bytes[0] != '\0' ? bytes : NULL;
    operation.origin = NULL;
    operation.query = NULL;
    operation.fetch = NULL;
    operation.condition = NULL;
    operation.first_index = NULL;
    return operation;
}

/* A packed finding is the struct, its fields, its stored document and its packed repair. */
bool findings_push(struct findings *findings, const struct finding *finding, struct error *error)
{
    struct buffer *packed = &findings->packed;
    packed->size = 0;
    buffer_append_item(packed, finding, sizeof(*finding));
    buffer_append(packed, finding->fields);
    buffer_append(packed, finding->stored);
    operation_pack(&finding->repair, packed);
    return spool_push(&findings->spool, buffer_text(packed), error);
}

bool findings_pop(struct findings *findings, struct finding *finding, struct error *error)
{
    free(findings->taken);
    if ((findings->taken = spool_pop(&findings->spool, error)) == NULL)
        return false;
    memcpy(finding, findings->taken, sizeof(*finding));
    finding->fields.data = (const char *)findings->taken + sizeof(*finding);
    finding->stored.data = finding->fields.data + finding->fields.size;
    finding->repair = operation_unpack(finding->stored.data + finding->stored.size);
    return true;
}

void findings_clear(struct findings *findings)
{
    spool_clear(&findings->spool);
    buffer_free(&findings->packed);
    free(findings->taken);
    findings->taken = NULL;
}
