#include "commands/comparing.h"

#define DEFAULT_EXAMPLES 10
#define MAX_EXAMPLES 10000

bool comparing_read_options(struct invocation *invocation, struct field_paths *ignored,
                            size_t *examples, struct error *error)
{
    *examples = DEFAULT_EXAMPLES;
    const struct strings names = invocation_values(invocation, "ignore");
    return invocation_count(invocation, "examples", examples, error) &&
           (*examples <= MAX_EXAMPLES || FAIL(error, "--examples: at most %d", MAX_EXAMPLES)) &&
           (edits_compile_paths(&names, &invocation->arena, ignored, error) ||
            FAIL_IN(error, "--ignore"));
}
