/* Showing other people's text to a person. */
#ifndef COMMON_OS_TERMINAL_H
#define COMMON_OS_TERMINAL_H

#include "common/base/buffer.h"

/* Appends any bytes without their control characters, which a terminal would obey. */
void terminal_append_plain(struct buffer *out, struct text text);
/* JSON allows the control characters U+0080 to U+009F in its strings. This escapes them. */
void terminal_escape_json(struct buffer *json);

#endif
