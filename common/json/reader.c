#include "common/json/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/json/scan.h"

#define END_OF_INPUT (-1)

enum place {
    AT_START,
    AMONG_VALUES,
    AT_FIRST_ELEMENT,
    AFTER_ELEMENT,
    AFTER_ARRAY,
};

struct json_reader {
    struct json_reader_options options;
    int fd;
    enum place place;
    size_t line, value_line;
    int64_t line_start; /* An offset in the input. */
    size_t value_column;
    struct buffer value;
    bool ended, broken;
    struct error cause; /* If broken. */
    int64_t file_size, bytes_read;
    size_t at, size;
    char chunk[64 * 1024];
};

struct json_reader *json_reader_open(const struct json_reader_options *options, struct error *error)
{
    /* Opening a named pipe would wait for its writer, which `await` is there to do. */
    const int flags = O_RDONLY | (options->await != NULL ? O_NONBLOCK : 0);
    const int fd = strcmp(options->path, "-") == 0 ? STDIN_FILENO : open(options->path, flags);
    if (fd < 0) {
        error_set_system(error, "cannot open %s", options->path);
        return NULL;
    }
    struct json_reader *reader = memory_zeroed(1, sizeof(*reader));
    reader->options = *options;
    reader->fd = fd;
    reader->line = 1;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        reader->file_size = status.st_size;
    return reader;
}

static void refill(struct json_reader *reader)
{
    ssize_t size = -1;
    if (reader->options.await == NULL ||
        reader->options.await(reader->options.context, reader->fd, &reader->cause)) {
        do
            size = read(reader->fd, reader->chunk, sizeof(reader->chunk));
        while (size < 0 && errno == EINTR);
        if (size < 0)
            error_set_system(&reader->cause, "cannot read it");
    }
    reader->broken = size < 0;
    reader->ended = size <= 0;
    reader->bytes_read += (int64_t)reader->size;
    reader->at = 0;
    reader->size = size > 0 ? (size_t)size : 0;
}

static inline int peek(struct json_reader *reader)
{
    if (reader->at == reader->size && !reader->ended)
        refill(reader);
    return reader->at < reader->size ? (uint8_t)reader->chunk[reader->at] : END_OF_INPUT;
}

static inline int64_t count_used(const struct json_reader *reader)
{
    return reader->bytes_read + (int64_t)reader->at;
}

static inline void advance(struct json_reader *reader)
{
    if (reader->chunk[reader->at++] != '\n')
        return;
    reader->line++;
    reader->line_start = count_used(reader);
}

static bool skip(struct json_reader *reader, int byte)
{
    if (peek(reader) != byte)
        return false;
    advance(reader);
    return true;
}

/* Byte-order marks count as space, since joined files have one each. */
static bool skip_space(struct json_reader *reader, struct error *error)
{
    for (;;) {
        if (text_is_space(peek(reader)))
            advance(reader);
        else if (!skip(reader, 0xEF))
            return true;
        else if (!skip(reader, 0xBB) || !skip(reader, 0xBF))
            return FAIL(error, "line %zu: not JSON", reader->line);
    }
}

static inline void keep(struct json_reader *reader)
{
    buffer_append_byte(&reader->value, reader->chunk[reader->at]);
    advance(reader);
}

static inline bool has_room(struct json_reader *reader)
{
    return reader->value.size <= reader->options.limit && peek(reader) != END_OF_INPUT;
}

/* Takes at once all of the chunk that comes before the next quote, backslash or line break. */
static void keep_plain_run(struct json_reader *reader)
{
    struct text run = {.data = reader->chunk + reader->at, .size = reader->size - reader->at};
    for (const char *special = "\"\\\n"; *special != '\0'; special++) {
        const char *found = memchr(run.data, *special, run.size);
        run.size = found != NULL ? (size_t)(found - run.data) : run.size;
    }
    buffer_append(&reader->value, run);
    reader->at += run.size;
}

/* Stops at a line break, which no valid string contains, so that a lost quote is found early. */
static bool keep_string(struct json_reader *reader)
{
    keep(reader);
    for (bool escaped = false; has_room(reader);) {
        const int byte = peek(reader);
        keep(reader);
        if (byte == '\n' || (byte == '"' && !escaped))
            return byte == '"';
        escaped = byte == '\\' && !escaped;
        if (!escaped)
            keep_plain_run(reader);
    }
    return false;
}

static bool forgives(const struct json_reader *reader)
{
    return reader->options.forgiving && reader->place == AMONG_VALUES;
}

/* At a line break in an unfinished value: whether the next line must begin a new value, as when the
 * line {"a":1 is followed by {"a":2}. */
static bool breaks_off(struct json_reader *reader)
{
    const struct text so_far = text_trim(buffer_text(&reader->value));
    return !text_has(TEXT("[{,:"), so_far.data[so_far.size - 1]) && !text_is_space(peek(reader)) &&
           !text_has(TEXT("]},:"), (char)peek(reader));
}

/* Finds the end of a value by its brackets alone. check_value looks at the syntax afterwards. */
static void keep_value(struct json_reader *reader)
{
    size_t depth = 0;
    while (has_room(reader)) {
        const int byte = peek(reader);
        if (byte == '"') {
            if (!keep_string(reader) || depth == 0)
                return;
            continue;
        }
        const bool closes = byte == '}' || byte == ']';
        if (depth == 0 && reader->value.size > 0 && (closes || byte == ',' || text_is_space(byte)))
            return;
        keep(reader);
        if (byte == '\n' && forgives(reader) && breaks_off(reader))
            return;
        depth += byte == '{' || byte == '[';
        if (closes && depth-- <= 1)
            return;
    }
}

static void keep_line(struct json_reader *reader)
{
    const struct buffer *value = &reader->value;
    if (value->size == 0 || value->data[value->size - 1] != '\n')
        while (has_room(reader) && (reader->options.whole || peek(reader) != '\n'))
            keep(reader);
    reader->value.size = text_trim(buffer_text(value)).size;
}

static bool check_value(struct json_reader *reader, struct error *error)
{
    const struct text value = buffer_text(&reader->value);
    struct json_fault fault;
    /* A forgiving reader passes on a whole line, valid or not. This looks only at bytes that have
     * come, so as not to wait on a pipe. */
    if (forgives(reader) && reader->at < reader->size && reader->chunk[reader->at] == '\n')
        return true;
    if (json_scan(value, &(struct json_scan){.strict = true}, &fault))
        return true;
    if (forgives(reader)) {
        keep_line(reader);
        return true;
    }
    /* A value that was cut at the limit is faulty at its end, and the caller reports it as too
     * large. Only a fault well before the limit, such as a lost brace, is reported here. */
    if (value.size > reader->options.limit && fault.offset + 4 >= value.size)
        return true;
    const struct json_place start = {.line = reader->value_line, .column = reader->value_column};
    json_fault_describe(&fault, value, start, error);
    if (fault.offset == value.size)
        error_set(error, "line %zu: the value that begins here never ends", reader->value_line);
    return false;
}

static bool read_value(struct json_reader *reader, struct error *error)
{
    reader->value.size = 0;
    reader->value_line = reader->line;
    reader->value_column = (size_t)(count_used(reader) - reader->line_start) + 1;
    if (reader->options.lines)
        keep_line(reader);
    else
        keep_value(reader);
    return (reader->options.lines || check_value(reader, error)) &&
           (reader->value.size <= reader->options.limit ||
            FAIL(error, "line %zu: the value is larger than the limit of %zu bytes",
                 reader->value_line, reader->options.limit));
}

/* Steps over an array's own punctuation. */
static bool seek_value(struct json_reader *reader, struct error *error)
{
    if (!skip_space(reader, error))
        return false;
    if (reader->place == AT_START)
        reader->place =
            !reader->options.lines && skip(reader, '[') ? AT_FIRST_ELEMENT : AMONG_VALUES;
    if (reader->place == AMONG_VALUES)
        return true;

    const bool separated = reader->place == AT_FIRST_ELEMENT || skip(reader, ',');
    if (!skip_space(reader, error))
        return false;
    reader->place = skip(reader, ']') ? AFTER_ARRAY : AFTER_ELEMENT;
    if (reader->place == AFTER_ARRAY)
        return skip_space(reader, error) &&
               (peek(reader) == END_OF_INPUT ||
                FAIL(error, "line %zu: more follows the array", reader->line));
    if (peek(reader) == END_OF_INPUT)
        return FAIL(error, "line %zu: the array never ends", reader->line);
    return separated || FAIL(error, "line %zu: expected ',' or ']'", reader->line);
}

enum json_read json_reader_next(struct json_reader *reader, struct text *value, struct error *error)
{
    bool good = reader->place == AFTER_ARRAY || seek_value(reader, error);
    const bool at_end = good && peek(reader) == END_OF_INPUT;
    good = good && (at_end || read_value(reader, error));
    if (reader->broken)
        *error = reader->cause;
    if (!good || reader->broken) {
        error_prefix(error, "%s", json_reader_name(reader));
        return JSON_READ_FAILED;
    }
    *value = buffer_text(&reader->value);
    return at_end ? JSON_READ_END : JSON_READ_VALUE;
}

struct text json_reader_peek(struct json_reader *reader)
{
    peek(reader);
    return (struct text){.data = reader->chunk + reader->at, .size = reader->size - reader->at};
}

size_t json_reader_line(const struct json_reader *reader)
{
    return reader->value_line;
}

int64_t json_reader_estimate(const struct json_reader *reader, int64_t count)
{
    const int64_t used = count_used(reader);
    return used > 0 ? (int64_t)((double)count * (double)reader->file_size / (double)used) : 0;
}

const char *json_reader_name(const struct json_reader *reader)
{
    return reader->fd == STDIN_FILENO ? "standard input" : reader->options.path;
}

void json_reader_close(struct json_reader *reader)
{
    if (reader->fd != STDIN_FILENO)
        close(reader->fd);
    buffer_free(&reader->value);
    free(reader);
}
