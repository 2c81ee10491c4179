/* A name that nothing else has, on any machine. */
#ifndef COMMON_OS_UNIQUE_H
#define COMMON_OS_UNIQUE_H

#include <stdint.h>

/* Random, from 1 to 2^63 - 1. */
uint64_t unique_number(void);

#endif
