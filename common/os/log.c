#include "common/os/log.h"

#include <stdio.h>

#include "common/json/write.h"
#include "common/os/clock.h"
#include "common/os/terminal.h"

static bool needs_quotes(struct text text)
{
    for (size_t at = 0; at < text.size; at++) {
        const uint8_t byte = (uint8_t)text.data[at];
        if (byte <= ' ' || byte > '~' || byte == '"' || byte == '=' || byte == '\\')
            return true;
    }
    return text.size == 0;
}

static void append_field(struct buffer *line, enum log_format format, struct log_field field)
{
    if (format == LOG_JSON)
        buffer_format(line, "%c\"%s\":", line->size > 0 ? ',' : '{', field.name);
    else
        buffer_format(line, "%s%s=", line->size > 0 ? " " : "", field.name);

    if (field.is_number)
        buffer_append_integer(line, field.number);
    else if (format == LOG_JSON || needs_quotes(field.text))
        json_write_string(line, field.text);
    else
        buffer_append(line, field.text);
}

void log_write_raw(const struct log *log, struct text text)
{
    if (log->outlet != NULL)
        outlet_write(log->outlet, text);
    else
        fwrite(text.data, 1, text.size, stderr);
}

static void write_line(const struct log *log, enum log_level level, const char *message,
                       const struct log_field *fields)
{
    static const char *const level_names[] = {"debug", "info", "warn", "error"};
    struct buffer time = {0}, line = {0};
    clock_append_iso8601(&time, clock_wall());
    append_field(&line, log->format, FIELD_TEXT("time", buffer_text(&time)));
    append_field(&line, log->format, FIELD_STRING("level", level_names[level]));
    append_field(&line, log->format, FIELD_STRING("msg", message));
    if (log->context.name != NULL)
        append_field(&line, log->format, log->context);
    for (; fields->name != NULL; fields++)
        append_field(&line, log->format, *fields);
    buffer_append(&line, log->format == LOG_JSON ? TEXT("}\n") : TEXT("\n"));

    terminal_escape_json(&line);
    log_write_raw(log, buffer_text(&line));
    buffer_free(&line);
    buffer_free(&time);
}

static void report_dropped(const struct log *log)
{
    const struct log of_process = {.format = log->format, .outlet = log->outlet};
    const uint64_t count = log->outlet != NULL ? outlet_take_unreported(log->outlet) : 0;
    if (count > 0)
        write_line(&of_process, LOG_ERROR, "lines dropped; standard error did not take them",
                   (const struct log_field[]){FIELD_NUMBER("count", count), {0}});
}

void log_write(const struct log *log, enum log_level level, const char *message,
               const struct log_field *fields)
{
    if (level < log->level)
        return;
    report_dropped(log);
    write_line(log, level, message, fields);
}
