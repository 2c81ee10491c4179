#ifndef STAGES_FRAGMENT_H
#define STAGES_FRAGMENT_H

#include "model/operation.h"

/* Whether the update alone could have made `document`, which then has no other field but its id. */
bool fragment_could_be(struct text document, const struct operation *update);

#endif
