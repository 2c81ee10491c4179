/* Bytes that grow. A zeroed buffer is empty; appending may move `data`. */
#ifndef COMMON_BASE_BUFFER_H
#define COMMON_BASE_BUFFER_H

#include <stdarg.h>

#include "common/base/memory.h"
#include "common/base/text.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `more` bytes, and returns where they go. `size` does not change. */
RETURNS_NONNULL char *buffer_grow(struct buffer *buffer, size_t more);

static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    return buffer->data != NULL && buffer->capacity - buffer->size >= more
               ? buffer->data + buffer->size
               : buffer_grow(buffer, more);
}

static inline void buffer_append(struct buffer *buffer, struct text text)
{
    text_copy(buffer_reserve(buffer, text.size), text);
    buffer->size += text.size;
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

/* Lets a buffer serve as an array of one type. */
static inline void buffer_append_item(struct buffer *buffer, const void *item, size_t size)
{
    buffer_append(buffer, (struct text){.data = item, .size = size});
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return buffer->size > 0 ? (struct text){.data = buffer->data, .size = buffer->size} : TEXT("");
}

void buffer_append_integer(struct buffer *buffer, int64_t value);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* The contents with a NUL after them, good until the next change. */
const char *buffer_string(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
