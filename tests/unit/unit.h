/* Each file of unit tests ends with UNIT_SUITE(its tests), which main.c finds by itself. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/memory.h"
#include "common/base/text.h"

struct suite {
    const char *name;
    const struct CMUnitTest *tests;
    size_t count;
};

#define UNIT_SUITE(...)                                                                            \
    static const struct CMUnitTest suite_tests[] = {__VA_ARGS__};                                  \
    static const struct suite suite = {__FILE__, suite_tests, COUNT_OF(suite_tests)};              \
    __attribute__((used, section("unit_suites"))) static const struct suite *const listed = &suite

#define TEST(name) static void name(void **state __attribute__((unused)))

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
