/* Appending JSON to a buffer. */
#ifndef COMMON_JSON_WRITE_H
#define COMMON_JSON_WRITE_H

#include "common/base/buffer.h"

/* Any bytes as a quoted string. Those that are not UTF-8 become U+FFFD. */
void json_write_string(struct buffer *out, struct text text);
/* A comma, unless the buffer ends with the bracket that opens a container. */
void json_write_separator(struct buffer *out);
/* `"name":`, after a separator. */
void json_write_key(struct buffer *out, struct text name);
/* Begins a child with a separator and its key as written, which is empty for an element. */
void json_write_raw_key(struct buffer *out, struct text quoted);
void json_write_string_member(struct buffer *out, const char *name, struct text value);
/* Writes nothing if the string is empty. */
void json_write_optional_member(struct buffer *out, const char *name, struct text value);
void json_write_integer_member(struct buffer *out, const char *name, int64_t value);
void json_write_boolean_member(struct buffer *out, const char *name, bool value);
/* A negative count is unknown, and written as null. */
void json_write_count_member(struct buffer *out, const char *name, int64_t count);
void json_write_raw_member(struct buffer *out, const char *name, struct text json);
/* Appends valid JSON on one line. A line break in JSON can only be white space, so each becomes a
 * blank. */
void json_write_one_line(struct buffer *out, struct text json);
/* Appends any text without the white space that lies outside JSON's strings. */
void json_write_compact(struct buffer *out, struct text json);

#endif
