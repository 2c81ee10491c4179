/* What queue.bindings means to each type of exchange. */
#ifndef SETTINGS_BINDINGS_H
#define SETTINGS_BINDINGS_H

#include "common/base/error.h"
#include "settings/lists.h"

#define BINDING_OF_ALL "#"
/* In one key. */
#define MAX_PAIRS 8
#define MAX_CONDITIONS (MAX_PAIRS + 1)

/* An argument of a binding to a headers exchange. Other exchanges ignore it. */
struct condition {
    struct text name, value;
    enum json_type type; /* A number or a boolean if the value could be one; else a string. */
};

struct conditions {
    struct condition items[MAX_CONDITIONS];
    size_t count;
};

/* Reads a key such as "kind=item&shop=7", which the result borrows. Any other has no conditions. */
struct conditions bindings_read_conditions(const char *key);
/* Fails if, on an exchange of that type, the keys would bring no message, or every one unasked. */
bool bindings_check(const char *exchange, const char *type, struct strings keys,
                    struct error *error);

#endif
