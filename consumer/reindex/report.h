/* A run's record, for people or as one line of JSON. No I/O. */
#ifndef REINDEX_REPORT_H
#define REINDEX_REPORT_H

#include "reindex/record.h"

void report_write(const struct record *record, bool json, struct buffer *out);

#endif
