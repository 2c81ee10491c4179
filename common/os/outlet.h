/* Lines for a descriptor whose reader may stop reading. A thread of the outlet's own writes them,
 * so no caller is held up. Safe from any thread. */
#ifndef COMMON_OS_OUTLET_H
#define COMMON_OS_OUTLET_H

#include "common/base/error.h"
#include "common/base/text.h"

/* While this much waits for the reader, further lines are dropped. */
#define OUTLET_BYTES ((size_t)1 << 20)

/* `patience` is how long outlet_write waits for its line to go out, so that the line keeps its
 * place among other output. A line that finds the reader behind never waits. NULL on failure. */
struct outlet *outlet_open(int fd, int64_t patience, struct error *error);
/* Copies the line, or drops it and counts that. */
void outlet_write(struct outlet *outlet, struct text line);
/* The same for a line that is never dropped. */
void outlet_write_last(struct outlet *outlet, struct text line);

/* How many lines have been dropped in all. */
uint64_t outlet_count_dropped(struct outlet *outlet);
/* Those that no earlier call has returned; but 0 until there is room for a line about them. */
uint64_t outlet_take_unreported(struct outlet *outlet);

/* Whether all was written within `patience`, which may be NEVER. */
bool outlet_drain(struct outlet *outlet, int64_t patience);
/* Frees an outlet that has drained. One that has not can only be left until the process ends. */
void outlet_close(struct outlet *outlet);

#endif
