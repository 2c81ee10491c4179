#include "common/os/descriptors.h"

#include <sys/resource.h>

#include "common/base/memory.h"

size_t descriptors_reserve(size_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return wanted;
    const struct rlimit raised = {.rlim_cur = SMALLER(wanted, limit.rlim_max),
                                  .rlim_max = limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}
