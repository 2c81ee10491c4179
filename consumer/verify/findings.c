#include "verify/findings.h"

#include <stdlib.h>

#include "model/packed.h"

/* It is followed by those three texts. */
struct head {
    enum difference kind;
    size_t fields_size, stored_size, repair_size;
};

bool findings_push(struct findings *findings, const struct finding *finding, struct error *error)
{
    struct buffer *packed = &findings->packed;
    struct head head = {finding->kind, finding->fields.size, finding->stored.size, 0};
    packed->size = 0;
    buffer_append_item(packed, &head, sizeof(head));
    buffer_append(packed, finding->fields);
    buffer_append(packed, finding->stored);
    const size_t start = packed->size;
    operation_pack(&finding->repair, packed);
    head.repair_size = packed->size - start;
    memcpy(packed->data, &head, sizeof(head));
    return spool_push(&findings->spool, buffer_text(packed), error);
}

bool findings_pop(struct findings *findings, struct finding *finding, struct error *error)
{
    free(findings->taken);
    if ((findings->taken = spool_pop(&findings->spool, error)) == NULL)
        return false;
    const struct head *head = findings->taken;
    const struct text fields = {(const char *)(head + 1), head->fields_size};
    const struct text stored = {fields.data + fields.size, head->stored_size};
    struct text repair = {stored.data + stored.size, head->repair_size};
    *finding = (struct finding){head->kind, operation_unpack(&repair), fields, stored};
    return true;
}

void findings_clear(struct findings *findings)
{
    spool_clear(&findings->spool);
    buffer_free(&findings->packed);
    free(findings->taken);
    findings->taken = NULL;
}
