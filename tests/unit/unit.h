/* Write `TEST(name) { ... }` in any file of this folder, and main.c finds it. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/memory.h"
#include "common/base/text.h"

/* The linker gathers a pointer to each test into one section. */
#define TEST(name_)                                                                                \
    static void name_(void **state);                                                               \
    static const struct CMUnitTest name_##_test = {.name = __FILE__ ":" #name_,                    \
                                                   .test_func = (name_)};                          \
    __attribute__((used,                                                                           \
                   section("unit_tests"))) static const struct CMUnitTest *const name_##_listed =  \
        &name_##_test;                                                                             \
    static void name_(void **state __attribute__((unused)))

#define assert_text(actual, expected)                                                              \
    do {                                                                                           \
        const struct text got = (actual);                                                          \
        if (!text_is(got, expected))                                                               \
            fail_msg("expected <%s>, got <%.*s>", expected, (int)got.size, got.data);              \
    } while (0)

#define assert_contains(string, part)                                                              \
    do {                                                                                           \
        if (strstr(string, part) == NULL)                                                          \
            fail_msg("expected <%s> in <%s>", part, string);                                       \
    } while (0)

#endif
