/* Why something outside the program failed, in words for the user. Each layer may add context. */
#ifndef COMMON_BASE_ERROR_H
#define COMMON_BASE_ERROR_H

#include <stdbool.h>

#include "common/base/memory.h"

struct error {
    char text[768];
};

void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts context before the present words: "context: words". */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* "context: what errno says". */
void error_set_system(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same, as expressions that are false: `return FAIL(error, "...");` */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_IN(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_SYSTEM(...) (error_set_system(__VA_ARGS__), false)

/* Prints the words and exits 1, with no clean-up: for when a thread may still use any memory. */
_Noreturn void error_exit(const char *words);

#endif
