/* One line per event on standard error. Safe from any thread. */
#ifndef COMMON_OS_LOG_H
#define COMMON_OS_LOG_H

#include "common/os/outlet.h"

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
};

enum log_format {
    LOG_LOGFMT,
    LOG_JSON,
};

struct log_field {
    const char *name;
    bool is_number;
    struct text text;
    int64_t number;
};

struct log {
    enum log_level level;
    enum log_format format;
    struct log_field context; /* A field for every line, unless its name is NULL. */
    struct outlet *outlet;    /* Without one, a line waits for its reader. */
};

#define FIELD_TEXT(key, value) ((struct log_field){.name = (key), .text = (value)})
#define FIELD_STRING(key, value) FIELD_TEXT(key, text_of(value))
#define FIELD_NUMBER(key, value)                                                                   \
    ((struct log_field){.name = (key), .is_number = true, .number = (int64_t)(value)})

/* LOG(log, LOG_INFO, "what happened", FIELD_NUMBER("count", 3), ...) */
#define LOG(log, level, ...) LOG_FIELDS(log, level, __VA_ARGS__, (struct log_field){0})
#define LOG_FIELDS(log, level, message, ...)                                                       \
    log_write(log, level, message, (const struct log_field[]){__VA_ARGS__})

/* `fields` ends at one without a name. Values are escaped, so they may be anything. */
void log_write(const struct log *log, enum log_level level, const char *message,
               const struct log_field *fields);
/* Writes text that is no event, such as a progress bar, in its turn among the lines. */
void log_write_raw(const struct log *log, struct text text);

#endif
