/* What became of one operation, or of a message that has none. */
#ifndef MODEL_OUTCOME_H
#define MODEL_OUTCOME_H

#include "model/plan.h"

/* It borrows all that it points to. With neither an operation nor a reason, it was skipped. */
struct outcome {
    const struct origin *origin;
    const struct operation *operation; /* Or NULL. */
    struct document_name name;
    enum drop_cause drop;
    enum reason reason; /* Why it is parked. */
    bool was_deleted;   /* As in a verdict. */
};

static inline struct outcome outcome_of(const struct operation *operation, enum drop_cause drop,
                                        enum reason reason)
{
    return (struct outcome){.origin = operation->origin,
                            .operation = operation,
                            .name = operation_document_name(operation),
                            .drop = drop,
                            .reason = reason};
}

#endif
