#include "check/check.h"

#include <stdarg.h>
#include <stdio.h>

void check_report(struct check *check, enum finding finding, const char *format, ...)
{
    static const char *const labels[] = {
        [FINDING_FINE] = "ok", [FINDING_WARNING] = "warn", [FINDING_PROBLEM] = "FAIL"};
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    printf("%-4s %s\n", labels[finding], buffer_string(&line));
    buffer_free(&line);
    check->problems += finding == FINDING_PROBLEM;
}
