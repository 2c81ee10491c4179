#include "verify/findings.h"

#include <assert.h>
#include <stdlib.h>

#include "verify/packed.h"

/* A record is this head, the finding's fields, its stored document and its packed repair. */
struct head {
    enum difference kind;
    size_t fields_size, stored_size, size;
};

bool findings_push(struct findings *findings, const struct finding *finding, struct error *error)
{
    struct buffer *packed = &findings->packed;
    struct head head = {.kind = finding->kind,
                        .fields_size = finding->fields.size,
                        .stored_size = finding->stored.size};
    packed->size = 0;
    buffer_append_item(packed, &head, sizeof(head));
    buffer_append(packed, finding->fields);
    buffer_append(packed, finding->stored);
    operation_pack(&finding->repair, packed);
    head.size = packed->size - sizeof(head);
    memcpy(packed->data, &head, sizeof(head));
    return spool_push(&findings->spool, buffer_text(packed), error);
}

bool findings_pop(struct findings *findings, struct finding *finding, struct error *error)
{
    free(findings->taken);
    if ((findings->taken = spool_pop(&findings->spool, error)) == NULL)
        return false;
    const struct head *head = findings->taken;
    struct text rest = {.data = (const char *)(head + 1), .size = head->size};
    assert(head->fields_size + head->stored_size < head->size);
    finding->kind = head->kind;
    finding->fields = text_take(&rest, head->fields_size);
    finding->stored = text_take(&rest, head->stored_size);
    finding->repair = operation_unpack(&rest);
    return true;
}

void findings_clear(struct findings *findings)
{
    spool_clear(&findings->spool);
    buffer_free(&findings->packed);
    free(findings->taken);
    findings->taken = NULL;
}
