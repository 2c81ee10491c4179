/* A message on its way to a dead-letter queue. A parking borrows all that it points to. */
#ifndef MODEL_PARKING_H
#define MODEL_PARKING_H

#include "model/message.h"
#include "model/plan.h"

struct parking {
    const struct message *message;
    enum reason reason;
    struct text error;
    struct document_name failed;
};

#endif
