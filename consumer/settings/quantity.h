/* Numbers with units. */
#ifndef SETTINGS_QUANTITY_H
#define SETTINGS_QUANTITY_H

#include "common/base/text.h"

/* "200ms", "1.5s", "1h30m" and the like, in microseconds, and at least one. */
bool quantity_parse_duration(struct text text, int64_t *duration);
/* "512", "64KB", "1.5 MiB" and the like, in bytes. The units are powers of 1024. */
bool quantity_parse_size(struct text text, int64_t *size);

#endif
