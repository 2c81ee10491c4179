/* The hash that a document keeps of what was sent for it. It is a positive number, since a number
 * is the cheapest field to index and to search, and needs no mapping. */
#ifndef MODEL_FINGERPRINT_H
#define MODEL_FINGERPRINT_H

#include "common/json/scan.h"

#define NO_FINGERPRINT 0

/* Or NO_FINGERPRINT. `document` may be empty. */
static inline int64_t fingerprint_read(struct text document, const char *field)
{
    int64_t found;
    return document.size > 0 && text_to_integer(json_member(document, field).raw, &found)
               ? found
               : NO_FINGERPRINT;
}

#endif
