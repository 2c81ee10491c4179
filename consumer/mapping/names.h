/* The names in an operation. An id or index that the engine does not take could fail a whole
 * request, so none is sent. */
#ifndef MAPPING_NAMES_H
#define MAPPING_NAMES_H

#include "model/operation.h"
#include "settings/settings.h"

#define OP_NAMES "index, create, update, delete, skip or park"

enum op_meaning {
    OP_WRITE,
    OP_SKIP,
    OP_PARK,
    OP_UNKNOWN,
};

/* `kind` is set for OP_WRITE. */
enum op_meaning names_read_op(struct text op, enum operation_kind *kind);

bool names_check_id(enum engine engine, struct text id, struct error *error);
bool names_check_index(enum engine engine, struct text index, struct error *error);

#endif
