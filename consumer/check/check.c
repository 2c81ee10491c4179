#include "check/check.h"

#include <stdarg.h>
#include <stdio.h>

void check_report(struct check *check, enum finding finding, const char *format, ...)
{
    static const char *const labels[] = {
        [FINDING_FINE] = "ok", [FINDING_WARNING] = "warn", [FINDING_PROBLEM] = "FAIL"};
    va_list arguments;
    va_start(arguments, format);
    printf("%-4s ", labels[finding]);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    check->problems += finding == FINDING_PROBLEM;
}
