/* The process's open files, and its limit on them. */
#ifndef COMMON_OS_DESCRIPTORS_H
#define COMMON_OS_DESCRIPTORS_H

#include <stddef.h>

/* Raises the limit to `wanted`, or as near as the hard limit allows. Returns the new limit, but at
 * most `wanted`. */
size_t descriptors_reserve(size_t wanted);
/* A `parts`th of the limit, from 1 up to `most`: what one use may keep open and starve no other. */
size_t descriptors_share(size_t parts, size_t most);

/* Fills any of the descriptors 0 to 2 that is closed with one that fails in the same way. A socket
 * would otherwise get that number, and be read or written as a standard stream. */
void descriptors_hold_standard(void);

#define DESCRIPTORS_ADVICE "raise the limit on open files (ulimit -n, or LimitNOFILE in systemd)"

#endif
