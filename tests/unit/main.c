/* unit [GLOB]: runs every test, or those whose FILE:NAME fits GLOB, such as '*lease*'. */
#include <stdlib.h>

#include "unit.h"

/* The linker marks the ends of the section that TEST fills. */
extern const struct CMUnitTest *const first_test[] __asm__("__start_unit_tests");
extern const struct CMUnitTest *const end_of_tests[] __asm__("__stop_unit_tests");

int main(int argc, char **argv)
{
    const size_t count = (size_t)(end_of_tests - first_test);
    struct CMUnitTest *tests = memory_zeroed(count, sizeof(*tests));
    for (size_t i = 0; i < count; i++)
        tests[i] = *first_test[i];
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const int failed = _cmocka_run_group_tests("unit", tests, count, NULL, NULL);
    free(tests);
    return failed != 0;
}
