#include "mapping/names.h"

enum op_meaning names_read_op(struct text op, enum operation_kind *kind)
{
    for (*kind = OPERATION_INDEX; *kind <= OPERATION_DELETE; (*kind)++)
        if (text_is_any_case(op, operation_name(*kind)))
            return OP_WRITE;
    return text_is_any_case(op, "skip")   ? OP_SKIP
           : text_is_any_case(op, "park") ? OP_PARK
                                          : OP_UNKNOWN;
}
