/* The words that mapping.op can give. */
#ifndef MAPPING_NAMES_H
#define MAPPING_NAMES_H

#include "model/operation.h"

#define OP_NAMES "index, create, update, delete, skip or park"

enum op_meaning {
    OP_WRITE,
    OP_SKIP,
    OP_PARK,
    OP_UNKNOWN,
};

/* `kind` is set for OP_WRITE. */
enum op_meaning names_read_op(struct text op, enum operation_kind *kind);

#endif
