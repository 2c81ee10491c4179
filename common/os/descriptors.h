/* The process's limit on open files. */
#ifndef COMMON_OS_DESCRIPTORS_H
#define COMMON_OS_DESCRIPTORS_H

#include <stddef.h>

/* Raises the limit to `wanted`, or as near as the hard limit allows. Returns the new limit, but at
 * most `wanted`. */
size_t descriptors_reserve(size_t wanted);

#define DESCRIPTORS_ADVICE "raise the limit on open files (ulimit -n, or LimitNOFILE in systemd)"

#endif
