#include "unit.h"

/* The linker marks the ends of the section that UNIT_SUITE fills. */
extern const struct suite *const first_suite[] __asm__("__start_unit_suites");
extern const struct suite *const end_of_suites[] __asm__("__stop_unit_suites");

int main(void)
{
    int failed = 0;
    for (const struct suite *const *suite = first_suite; suite != end_of_suites; suite++)
        failed +=
            _cmocka_run_group_tests((*suite)->name, (*suite)->tests, (*suite)->count, NULL, NULL);
    return failed != 0;
}
