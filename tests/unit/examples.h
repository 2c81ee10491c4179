/* Tables of mappings and bodies, each with the plan that it must give. */
#ifndef TESTS_EXAMPLES_H
#define TESTS_EXAMPLES_H

#include "fixture.h"

/* In settings, bodies and results, ` stands for a double quote. A result is a pattern. */
struct example {
    const char *mapping, *body, *attributes, *result;
};

const char *requote(struct arena *arena, const char *text);
void check_all(const char *settings, const struct example *examples, size_t count);

#define CHECK(settings, ...)                                                                       \
    static const struct example examples[] = {__VA_ARGS__};                                        \
    check_all(settings, examples, COUNT_OF(examples))

#endif
