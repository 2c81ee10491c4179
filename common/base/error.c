#include "common/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/buffer.h"

/* `cause` and the arguments may point into `error`. */
static PRINTF_LIKE(3, 0) void compose(struct error *error, const char *cause, const char *format,
                                      va_list arguments)
{
    struct buffer words = {0};
    buffer_vformat(&words, format, arguments);
    if (cause != NULL)
        buffer_format(&words, ": %s", cause);
    snprintf(error->text, sizeof(error->text), "%s", buffer_string(&words));
    buffer_free(&words);
}

void error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, NULL, format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, error->text, format, arguments);
    va_end(arguments);
}

void error_set_system(struct error *error, const char *format, ...)
{
    char cause[128] = "";
    strerror_r(errno, cause, sizeof(cause));
    va_list arguments;
    va_start(arguments, format);
    compose(error, cause, format, arguments);
    va_end(arguments);
}

void error_exit(const char *words)
{
    alarm(2); /* Ends the process even if nobody reads standard error. */
    fprintf(stderr, "bulkhop: %s\n", words);
    _Exit(EXIT_FAILURE);
}
