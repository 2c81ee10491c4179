/* A run's record, for people or as one line of JSON. No I/O. */
#ifndef REINDEX_REPORT_H
#define REINDEX_REPORT_H

#include "reindex/record.h"

/* `rebuilt` is NULL unless the command might have had nothing to do. */
void report_write(const struct record *record, const bool *rebuilt, bool json, struct buffer *out);

#endif
